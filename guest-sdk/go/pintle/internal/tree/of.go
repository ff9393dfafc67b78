package tree

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// maxDepth is far beyond any object, and well within the sandbox's stack.
const maxDepth = 500

// Of returns what encoding/json would write for a value, without what Go cannot help writing: members that are null,
// and structs that are tagged omitempty and zero, such as a container's `resources: {}` or a port's `targetPort: 0`.
// Applying those would claim fields that the plugin never set. A pointer to an empty struct stays, as does all that a
// MarshalJSON method writes.
//
// It looks only at the fields that are set. encoding/json first prepares for every type that a value could hold, which
// for a Deployment takes longer than the rest of a call.
func Of(value any) (any, error) {
	return walker{}.walk(reflect.ValueOf(value))
}

// OfPartial is like Of, and leaves out every struct field that is zero, whatever its tag.
func OfPartial(value any) (any, error) {
	return walker{isPartial: true}.walk(reflect.ValueOf(value))
}

type walker struct {
	isPartial bool
	depth     int
}

func (w walker) walk(value reflect.Value) (any, error) {
	if w.depth++; w.depth > maxDepth {
		return nil, errors.New("it contains itself, or is nested more than 500 deep")
	}
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	if !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil() {
		return nil, nil
	}
	if writesItself(value) {
		return delegate(value)
	}
	switch kind := value.Kind(); {
	case kind == reflect.Pointer:
		return w.walk(value.Elem())
	case kind == reflect.Bool:
		return value.Bool(), nil
	case kind == reflect.String:
		return value.String(), nil
	case value.CanInt():
		return json.Number(strconv.FormatInt(value.Int(), 10)), nil
	case value.CanUint():
		return json.Number(strconv.FormatUint(value.Uint(), 10)), nil
	case kind == reflect.Struct:
		object := Object{}
		return object, w.addFields(object, value)
	case (kind == reflect.Map || kind == reflect.Slice) && value.IsNil():
		return nil, nil
	case kind == reflect.Map && value.Type().Key().Kind() == reflect.String:
		return w.members(value)
	case kind == reflect.Slice && value.Type().Elem().Kind() == reflect.Uint8:
		return base64.StdEncoding.EncodeToString(value.Bytes()), nil
	case kind == reflect.Slice || kind == reflect.Array:
		return w.items(value)
	default:
		return delegate(value)
	}
}

func writesItself(value reflect.Value) bool {
	if value.CanAddr() && value.Kind() != reflect.Pointer {
		value = value.Addr()
	}
	if !value.CanInterface() {
		return false
	}
	switch value.Interface().(type) {
	case json.Marshaler, encoding.TextMarshaler, json.Number, *json.Number:
		return true
	}
	return false
}

func delegate(value reflect.Value) (any, error) {
	if value.CanAddr() {
		value = value.Addr()
	}
	text, err := json.Marshal(value.Interface())
	if err != nil {
		return nil, err
	}
	return Parse(text)
}

func (w walker) members(value reflect.Value) (any, error) {
	object := make(Object, value.Len())
	for entries := value.MapRange(); entries.Next(); {
		member, err := w.walk(entries.Value())
		if err != nil {
			return nil, err
		}
		if member != nil {
			object[entries.Key().String()] = member
		}
	}
	return object, nil
}

func (w walker) items(value reflect.Value) (any, error) {
	items := make([]any, value.Len())
	for i := range items {
		var err error
		if items[i], err = w.walk(value.Index(i)); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (w walker) addFields(object Object, value reflect.Value) error {
	for i := range value.NumField() {
		field, content := value.Type().Field(i), value.Field(i)
		tag := field.Tag.Get("json")
		name, rest, _ := strings.Cut(tag, ",")
		options := strings.Split(rest, ",")
		isEmbedded := field.Anonymous && reflect.Indirect(content).Kind() == reflect.Struct
		switch {
		case tag == "-" || !field.IsExported() && !isEmbedded:
		case isEmbedded && name == "":
			if err := w.addEmbedded(object, reflect.Indirect(content)); err != nil {
				return err
			}
		case !w.omits(content, options):
			member, err := w.walk(content)
			if err != nil {
				return err
			}
			if name == "" {
				name = field.Name
			}
			if member != nil {
				object[name] = quoteIf(slices.Contains(options, "string"), member)
			}
		}
	}
	return nil
}

// addEmbedded lets the outer struct's own fields win.
func (w walker) addEmbedded(object Object, value reflect.Value) error {
	if w.depth++; w.depth > maxDepth {
		return errors.New("it embeds itself")
	}
	inner := Object{}
	err := w.addFields(inner, value)
	for name, member := range inner {
		if _, isTaken := object[name]; !isTaken {
			object[name] = member
		}
	}
	return err
}

func (w walker) omits(content reflect.Value, options []string) bool {
	omitsEmpty := slices.Contains(options, "omitempty")
	if kind := content.Kind(); omitsEmpty && (kind == reflect.Map || kind == reflect.Slice) {
		return content.Len() == 0
	}
	return (omitsEmpty || w.isPartial || slices.Contains(options, "omitzero")) && content.IsZero()
}

// quoteIf carries out the tag option `string`.
func quoteIf(isTagged bool, member any) any {
	switch member.(type) {
	case bool, json.Number, string:
		if isTagged {
			return string(Text(member))
		}
	}
	return member
}
