// Package tree holds JSON as Go values: nil, bool, json.Number, string, []any and map[string]any.
package tree

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Object is a JSON object.
type Object = map[string]any

// Parse reads JSON, and keeps its numbers exact.
func Parse(text []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	err := decoder.Decode(&value)
	return value, err
}

// Text writes a tree with its keys in order, and with no escape that JSON does not need. Checksums depend on that.
func Text(value any) []byte {
	return appendValue(make([]byte, 0, 256), value)
}

func appendValue(text []byte, value any) []byte {
	switch value := value.(type) {
	case nil:
		return append(text, "null"...)
	case bool:
		return strconv.AppendBool(text, value)
	case json.Number:
		return append(text, value...)
	case string:
		return appendString(text, value)
	case []any:
		text = append(text, '[')
		for i, item := range value {
			if i > 0 {
				text = append(text, ',')
			}
			text = appendValue(text, item)
		}
		return append(text, ']')
	default:
		object := value.(Object)
		text = append(text, '{')
		for i, key := range slices.Sorted(maps.Keys(object)) {
			if i > 0 {
				text = append(text, ',')
			}
			text = appendValue(append(appendString(text, key), ':'), object[key])
		}
		return append(text, '}')
	}
}

func appendString(text []byte, value string) []byte {
	const special, escaped, hex = "\"\\\b\f\n\r\t", `"\bfnrt`, "0123456789abcdef"
	text = append(slices.Grow(text, len(value)+2), '"')
	for _, r := range value {
		if r >= ' ' && r != '"' && r != '\\' {
			text = utf8.AppendRune(text, r)
		} else if i := strings.IndexRune(special, r); i >= 0 {
			text = append(text, '\\', escaped[i])
		} else {
			text = append(text, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		}
	}
	return append(text, '"')
}

// Get returns the value under some keys, or nil.
func Get(value any, keys ...string) any {
	for _, key := range keys {
		object, _ := value.(Object)
		value = object[key]
	}
	return value
}

// String returns the string under some keys, or "".
func String(value any, keys ...string) string {
	text, _ := Get(value, keys...).(string)
	return text
}

// Within returns the object under some keys, after making those that are missing.
func Within(object Object, keys ...string) Object {
	for _, key := range keys {
		inner, isObject := object[key].(Object)
		if !isObject {
			inner = Object{}
			object[key] = inner
		}
		object = inner
	}
	return object
}

// Find returns the text at a JSON pointer without building a tree. It is nil where the value is absent or null.
func Find(text []byte, pointer string) []byte {
	for _, step := range strings.Split(pointer, "/")[1:] {
		var items []json.RawMessage
		var members map[string]json.RawMessage
		if index, err := strconv.Atoi(step); err == nil && json.Unmarshal(text, &items) == nil {
			if index < 0 || index >= len(items) {
				return nil
			}
			text = items[index]
		} else if json.Unmarshal(text, &members) == nil {
			text = members[strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")]
		} else {
			return nil
		}
	}
	if string(text) == "null" {
		return nil
	}
	return text
}

// Rebase makes to original the changes that lead from before to after. What only original has, it keeps.
func Rebase(original, before, after any) any {
	if reflect.DeepEqual(before, after) {
		return original
	}
	switch after := after.(type) {
	case Object:
		object, isObject := original.(Object)
		if !isObject {
			return after
		}
		old, _ := before.(Object)
		for key := range old {
			if _, stays := after[key]; !stays {
				delete(object, key)
			}
		}
		for key, value := range after {
			if !reflect.DeepEqual(old[key], value) {
				object[key] = Rebase(object[key], old[key], value)
			}
		}
		return object
	case []any:
		items, _ := original.([]any)
		old, _ := before.([]any)
		if len(items) != len(old) {
			return after
		}
		return rebaseItems(items, old, after)
	default:
		return after
	}
}

// rebaseItems finds each item's earlier self: an equal one, or else one with its name, or else the one in its place in a
// list that has kept its length.
func rebaseItems(original, before, after []any) []any {
	rebased := slices.Clone(after)
	isTaken := make([]bool, len(before))
	isFound := make([]bool, len(after))
	for _, isSelf := range []func(from, to int) bool{
		func(from, to int) bool { return reflect.DeepEqual(before[from], after[to]) },
		func(from, to int) bool {
			name := String(after[to], "name")
			return name != "" && name == String(before[from], "name")
		},
		func(from, to int) bool {
			return from == to && len(before) == len(after) && String(before[from], "name") == ""
		},
	} {
		for to := range after {
			for from := range before {
				if !isFound[to] && !isTaken[from] && isSelf(from, to) {
					rebased[to] = Rebase(original[from], before[from], after[to])
					isFound[to], isTaken[from] = true, true
				}
			}
		}
	}
	return rebased
}
