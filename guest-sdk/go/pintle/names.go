package pintle

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	labelLength  = 63
	digits       = "0123456789"
	lowerCase    = "abcdefghijklmnopqrstuvwxyz"
	alphanumeric = digits + lowerCase + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// SafeName returns base followed by suffix, if that is a legal name for the kind. If not, base is cut and cleaned, and
// a hash of it keeps different bases apart. The result never changes between releases, and is the same in every SDK.
func SafeName(kind Kind, base, suffix string) string {
	rules := nameRules{length: 253, dots: true, digitFirst: true}
	switch kind.Group() + "/" + kind.Kind {
	// Their controllers add 11 characters, and put the result in a label.
	case "batch/CronJob":
		rules.length = 52
	case "apps/StatefulSet":
		rules = nameRules{length: 52, digitFirst: true}
	case "batch/Job":
		rules.length = labelLength
	case "/Namespace":
		rules = nameRules{length: labelLength, digitFirst: true}
	case "/Service":
		rules = nameRules{length: labelLength}
	}
	if rules.allow(base + suffix) {
		return base + suffix
	}
	return rules.mend(base, suffix)
}

// LabelValue returns text if it is a legal label value, or else a cut and cleaned form with a hash. A name may be four
// times as long as a label value, so pass the parent's through this.
func LabelValue(text string) string {
	if len(text) <= labelLength && consistsOf(text, alphanumeric+"-_.") && strings.Trim(text, "-_.") == text {
		return text
	}
	return nameRules{length: labelLength, digitFirst: true}.mend(text, "")
}

func consistsOf(text, characters string) bool {
	return strings.Trim(text, characters) == ""
}

type nameRules struct {
	length           int
	dots, digitFirst bool
}

func (r nameRules) allow(name string) bool {
	if len(name) > r.length || !r.dots && strings.Contains(name, ".") {
		return false
	}
	for part := range strings.SplitSeq(name, ".") {
		if part == "" || !consistsOf(part, digits+lowerCase+"-") || strings.Trim(part, "-") != part {
			return false
		}
	}
	return r.digitFirst || !consistsOf(name[:1], digits)
}

func (r nameRules) mend(base, suffix string) string {
	hash := sha256.Sum256([]byte(base))
	tail := "-" + hex.EncodeToString(hash[:4]) + suffix
	if suffix != "" && !r.allow("x"+tail) {
		// The suffix is itself too long or illegal, so it cannot be kept whole.
		return r.mend(base+suffix, "")
	}
	clean := func(c rune) rune {
		if strings.ContainsRune(alphanumeric, c) {
			return c
		}
		return '-'
	}
	head := strings.TrimLeft(strings.ToLower(strings.Map(clean, base)), "-")
	if head == "" || !r.digitFirst && consistsOf(head[:1], digits) {
		head = "x" + head
	}
	head = head[:min(len(head), r.length-len(tail))]
	return strings.TrimRight(head, "-") + tail
}
