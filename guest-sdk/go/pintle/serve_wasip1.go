package pintle

import (
	"log/slog"

	"pintle.dev/pintle/internal/abi"
)

func serve(plugin guest) {
	abi.Guest = plugin
}

// adoptLogger has slog.Info and log.Printf reach the host's log too. An instance has only one call.
func adoptLogger(logger *slog.Logger) {
	slog.SetDefault(logger)
}
