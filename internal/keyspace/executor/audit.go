package executor

import (
	"context"
	"log/slog"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/action"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

// announce tells the log and the caller what became of a change.
func (j *job) announce(ctx context.Context, p *planned, status action.Status, outcome finding.Outcome) {
	config, lines := &j.e.config, &j.action.Log
	switch {
	case status == action.NotSent:
	case status != action.Made:
		j.e.audit(ctx, slog.LevelWarn, lines.NotMade, &p.Change, "result", status, "outcome", outcome.Result, "why", outcome.Why)
	case config.Scan.DryRun:
		if config.Logger.Enabled(ctx, slog.LevelInfo) {
			j.e.audit(ctx, slog.LevelInfo, lines.DryRun, &p.Change)
		}
	default:
		if key := p.Finding.Key; j.action.Deletes && config.OnUnlink != nil {
			config.OnUnlink(v1alpha1.Unlink{
				Time: metav1.NewTime(config.Clock.Now()), Key: keyname.Shorten(config.ShowKey(key.Name)),
				Prefix: keyname.Shorten(config.ShowPrefix(key.Rule.Prefix)), Bytes: key.Bytes, Message: p.Describe(key),
			})
		}
		j.e.audit(ctx, slog.LevelInfo, lines.After, &p.Change)
	}
}

// audit logs a line about a change, whatever level the logger is set to, unless the message is empty.
func (e *Executor) audit(ctx context.Context, level slog.Level, message string, change *action.Change, more ...any) {
	if message == "" {
		return
	}
	key := change.Key
	record := slog.NewRecord(e.config.Clock.Now(), level, message, 0)
	record.AddAttrs(slog.String("key", e.config.ShowKey(key.Name)), slog.Int("database", key.Database.Index), slog.String("node", key.Database.Address),
		slog.String("type", keyname.Printable(key.Type)), slog.Int64("bytes", key.Bytes))
	record.Add(change.Details...)
	record.Add(more...)
	_ = e.config.Logger.Handler().Handle(ctx, record) // slog.Logger drops that error too.
}
