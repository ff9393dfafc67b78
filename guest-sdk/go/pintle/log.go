package pintle

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"pintle.dev/pintle/internal/contract"
)

// logHandler gives the host a record's message, and then its attributes as slog.TextHandler writes them.
type logHandler struct {
	host contract.Host
	// steps are the calls of WithAttrs and WithGroup so far.
	steps []func(slog.Handler) slog.Handler
}

// Enabled leaves the choice of levels to the host.
func (logHandler) Enabled(context.Context, slog.Level) bool {
	return true
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.with(func(text slog.Handler) slog.Handler { return text.WithAttrs(attrs) })
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return h.with(func(text slog.Handler) slog.Handler { return text.WithGroup(name) })
}

func (h logHandler) with(step func(slog.Handler) slog.Handler) slog.Handler {
	return logHandler{h.host, append(slices.Clip(h.steps), step)}
}

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	// With no time and no message, a line begins with this.
	const preamble = `level=INFO msg=""`
	attrsOnly := record
	attrsOnly.Time, attrsOnly.Level, attrsOnly.Message = time.Time{}, slog.LevelInfo, ""

	var line strings.Builder
	var text slog.Handler = slog.NewTextHandler(&line, nil)
	for _, step := range h.steps {
		text = step(text)
	}
	err := text.Handle(ctx, attrsOnly)
	attrs := strings.TrimSuffix(strings.TrimPrefix(line.String(), preamble), "\n")
	h.host.Log(hostLevel(record.Level), record.Message+attrs)
	return err
}

func hostLevel(level slog.Level) uint8 {
	switch {
	case level < slog.LevelDebug:
		return contract.Trace
	case level < slog.LevelInfo:
		return contract.Debug
	case level < slog.LevelWarn:
		return contract.Info
	case level < slog.LevelError:
		return contract.Warn
	default:
		return contract.Error
	}
}
