package web

import (
	"errors"
	"net/http"

	"cacheguard.dev/cacheguard/workload/mall/session"
)

const (
	sessionCookie = "mall_session"
	// The session's TTL in Redis decides when it ends. This is the longest that browsers keep a cookie.
	cookieSeconds = 400 * 24 * 60 * 60
)

// sessionChange makes one change to a session.
type sessionChange func(http.ResponseWriter, *http.Request, session.ID) error

func sessionID(r *http.Request) (session.ID, error) {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return "", Refuse(http.StatusUnauthorized, "this route needs the cookie %s, which POST /api/sessions sets", sessionCookie)
	}
	return session.Identify(cookie.Value), nil
}

// setSessionCookie gives the browser a token, or with none, takes the cookie away.
func setSessionCookie(w http.ResponseWriter, r *http.Request, token string) {
	cookie := &http.Cookie{
		Name: sessionCookie, Value: token, Path: "/", MaxAge: cookieSeconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.Header.Get("X-Forwarded-Proto") == "https", // A client that lies here only restricts its own cookie.
	}
	if token == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

// openSession returns the request's session, or starts one. It never adopts a token that a client chose.
func (a *api) openSession(w http.ResponseWriter, r *http.Request) (any, error) {
	if id, err := sessionID(r); err == nil {
		if contents, err := a.Sessions.Read(r.Context(), id); !errors.Is(err, session.ErrGone) {
			return contents, err
		}
	}
	token, err := a.Sessions.Create(r.Context())
	if err != nil {
		return nil, err
	}
	setSessionCookie(w, r, token)
	return session.Contents{Cart: []session.Line{}, Favourites: []int64{}}, nil
}

func (a *api) endSession(w http.ResponseWriter, r *http.Request) (any, error) {
	id, err := sessionID(r)
	if err == nil {
		err = a.Sessions.End(r.Context(), id)
	}
	if err == nil {
		setSessionCookie(w, r, "")
	}
	return nil, err
}

// inSession makes a change, if one is given, and answers with the session's contents.
func (a *api) inSession(change sessionChange) handler {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		id, err := sessionID(r)
		if err == nil && change != nil {
			err = change(w, r, id)
		}
		if err != nil {
			return nil, err
		}
		return a.Sessions.Read(r.Context(), id)
	}
}

func (a *api) setProfile(w http.ResponseWriter, r *http.Request, id session.ID) error {
	in := readBody(w, r, "name")
	name := in.name("name")
	if in.err != nil {
		return in.err
	}
	return a.Sessions.SetName(r.Context(), id, name)
}

func (a *api) putInCart(w http.ResponseWriter, r *http.Request, id session.ID) error {
	in := readBody(w, r, "qty")
	productID, qty := in.pathID(r), in.number("qty", quantity)
	if in.err != nil {
		return in.err
	}
	if err := a.checkProduct(r.Context(), productID); err != nil {
		return err
	}
	return a.Sessions.SetCart(r.Context(), id, productID, qty)
}

func (a *api) takeFromCart(_ http.ResponseWriter, r *http.Request, id session.ID) error {
	productID, err := pathID(r)
	if err != nil {
		return err
	}
	return a.Sessions.SetCart(r.Context(), id, productID, 0)
}

// setFavourite adds a product that exists to the favourites with PUT, and removes any with DELETE.
func (a *api) setFavourite(_ http.ResponseWriter, r *http.Request, id session.ID) error {
	favourite := r.Method == http.MethodPut
	productID, err := pathID(r)
	if err == nil && favourite {
		err = a.checkProduct(r.Context(), productID)
	}
	if err != nil {
		return err
	}
	return a.Sessions.SetFavourite(r.Context(), id, productID, favourite)
}

func (a *api) checkIn(_ http.ResponseWriter, r *http.Request, id session.ID) error {
	return a.Sessions.CheckIn(r.Context(), id)
}
