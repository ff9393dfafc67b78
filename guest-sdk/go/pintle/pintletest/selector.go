package pintletest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pintle.dev/pintle"
	"pintle.dev/pintle/internal/tree"
)

// selector is a label selector or a field selector.
type selector []requirement

// requirement says that a key has one of some values, or with none, that it exists.
type requirement struct {
	key       string
	values    []string
	isNegated bool
}

// term matches `key`, `!key`, `key=value`, `key!=value`, `key in (a,b)` or `key notin (a,b)`, and the comma after it.
var term = regexp.MustCompile(`^\s*(!?)\s*([\w./-]+)\s*(?:(==|=|!=)\s*([^,\s]*)|\s(in|notin)\s*\(([^)]*)\))?\s*(?:,|$)`)

func parseSelector(text string) (selector, error) {
	var parsed selector
	for rest := strings.TrimSpace(text); rest != ""; {
		match := term.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("%q is not a selector", text)
		}
		not, key, operator, values := match[1], match[2], match[3]+match[5], match[4]+match[6]
		r := requirement{key: key, isNegated: not == "!" || operator == "!=" || operator == "notin"}
		if operator != "" {
			r.values = strings.Split(strings.ReplaceAll(values, " ", ""), ",")
		}
		parsed, rest = append(parsed, r), rest[len(match[0]):]
	}
	return parsed, nil
}

func (s selector) matchesLabels(object pintle.Map) bool {
	return s.matches(func(key string) (string, bool) {
		value, exists := tree.Get(object, "metadata", "labels", key).(string)
		return value, exists
	})
}

func (s selector) matchesFields(object pintle.Map) bool {
	return s.matches(func(key string) (string, bool) {
		if value := tree.Get(object, strings.Split(key, ".")...); value != nil {
			return fmt.Sprint(value), true
		}
		return "", true
	})
}

func (s selector) matches(lookUp func(key string) (value string, exists bool)) bool {
	for _, r := range s {
		value, exists := lookUp(r.key)
		if holds := exists && (r.values == nil || slices.Contains(r.values, value)); holds == r.isNegated {
			return false
		}
	}
	return true
}
