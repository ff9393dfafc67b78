package patterns

import (
	"cmp"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
)

const (
	alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	// passwordLength gives 190 bits.
	passwordLength = 32
)

// GeneratedSecret is a Secret whose random values are made once and then kept, while its other keys follow the spec.
type GeneratedSecret struct {
	ctx             *pintle.Context
	name            string
	resourceVersion *string
	data, stored    map[string][]byte
}

// NewGeneratedSecret starts from the child Secret of this name, if it exists.
func NewGeneratedSecret(ctx *pintle.Context, name string) (*GeneratedSecret, error) {
	s := &GeneratedSecret{ctx: ctx, name: name, data: map[string][]byte{}, stored: map[string][]byte{}}
	live := ctx.Child(kinds.Secret.ID(name))
	return s, cmp.Or(live.Field("/metadata/resourceVersion", &s.resourceVersion), live.Field("/data", &s.stored))
}

// Password returns the stored value of a key, even if somebody has changed it, or else 32 new random letters and digits.
func (s *GeneratedSecret) Password(key string) string {
	return string(s.Generate(key, s.newPassword))
}

// Generate returns the stored value of a key, or else a new one from generate.
func (s *GeneratedSecret) Generate(key string, generate func() []byte) []byte {
	if _, isStored := s.stored[key]; !isStored {
		s.stored[key] = generate()
	}
	s.Set(key, s.stored[key])
	return s.stored[key]
}

// Set sets a key that is not generated.
func (s *GeneratedSecret) Set(key string, value []byte) {
	s.data[key] = append([]byte{}, value...)
}

// Child returns the Secret, with the keys named in this call. It is never pruned, and never written on a stale view.
func (s *GeneratedSecret) Child() pintle.Child {
	fields := pintle.Map{"metadata": pintle.Map{"resourceVersion": s.resourceVersion}, "data": s.data}
	return pintle.Child{Object: kinds.Secret.Object(s.name, fields), Removal: pintle.RemovalWithParent}
}

func (s *GeneratedSecret) newPassword() []byte {
	var password []byte
	for len(password) < passwordLength {
		for _, random := range s.ctx.RandomBytes(64) {
			// Bytes that fall outside the alphabet are skipped, since wrapping them round would favour some letters.
			if index := int(random % 64); index < len(alphabet) {
				password = append(password, alphabet[index])
			}
		}
	}
	return password[:passwordLength]
}
