package controllers

import (
	"context"
	"log/slog"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// withoutTerminatingErrors drops the errors that a namespace gives while it is being deleted. It takes no event then,
// and client-go logs each one that it could not store as an error.
func withoutTerminatingErrors(logger logr.Logger) logr.Logger {
	return logr.FromSlogHandler(terminatingFilter{logr.ToSlogHandler(logger)})
}

type terminatingFilter struct{ slog.Handler }

func (h terminatingFilter) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok && apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, record)
}

func (h terminatingFilter) WithAttrs(attrs []slog.Attr) slog.Handler {
	return terminatingFilter{h.Handler.WithAttrs(attrs)}
}

func (h terminatingFilter) WithGroup(name string) slog.Handler {
	return terminatingFilter{h.Handler.WithGroup(name)}
}
