package controllers

import (
	"context"
	"log/slog"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// quietened leaves out the refusals of a namespace that is being deleted. Such a namespace takes no event, and
// client-go logs each one that it could not store as an error.
func quietened(logger logr.Logger) logr.Logger {
	return logr.FromSlogHandler(quietHandler{logr.ToSlogHandler(logger)})
}

type quietHandler struct{ slog.Handler }

func (h quietHandler) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok && apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, record)
}

func (h quietHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return quietHandler{h.Handler.WithAttrs(attrs)}
}

func (h quietHandler) WithGroup(name string) slog.Handler {
	return quietHandler{h.Handler.WithGroup(name)}
}
