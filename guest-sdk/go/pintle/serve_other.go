//go:build !wasip1

package pintle

import (
	"fmt"
	"log/slog"
	"os"
)

func serve(plugin guest) {
	fmt.Fprintf(os.Stderr, "%s is a Pintle plugin, which only a host can run; try `pintle dev`\n", plugin.Name)
	os.Exit(2)
}

// adoptLogger does nothing, since tests make calls side by side.
func adoptLogger(*slog.Logger) {}
