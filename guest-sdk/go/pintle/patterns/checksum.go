// Package patterns has things that many operators need, and that are easy to get subtly wrong. They store what the
// other SDKs' patterns store, so a plugin can change its language.
package patterns

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"pintle.dev/pintle/internal/tree"
)

// Checksum returns a short hash of a value's JSON, whatever the order of its keys. In an annotation of a Pod template,
// it rolls the Pods when the value changes. It never changes between releases. It panics if the value cannot be written
// as JSON.
func Checksum(value any) string {
	copied, err := tree.Of(value)
	if err != nil {
		panic(err)
	}
	return checksumOfTree(copied)
}

func checksumOfTree(value any) string {
	hash := sha256.Sum256(tree.Text(withFloatBits(value)))
	return hex.EncodeToString(hash[:16])
}

// withFloatBits spells out each float, since JSON libraries, and their versions, print them differently.
func withFloatBits(value any) any {
	switch value := value.(type) {
	case json.Number:
		if float, err := value.Float64(); err == nil && strings.ContainsAny(string(value), ".eE") {
			return tree.Object{"f64": json.Number(strconv.FormatUint(math.Float64bits(float), 10))}
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withFloatBits(item)
		}
		return items
	case tree.Object:
		members := make(tree.Object, len(value))
		for key, member := range value {
			members[key] = withFloatBits(member)
		}
		return members
	}
	return value
}

// verbatim keeps a tree's nulls from being dropped on its second way through the SDK.
func verbatim(object tree.Object) json.RawMessage {
	return tree.Text(object)
}
