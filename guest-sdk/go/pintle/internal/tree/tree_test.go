package tree

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"testing"
)

func parse(t *testing.T, text string) any {
	t.Helper()
	value, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

type inner struct {
	Shadowed string `json:"name"`
	Promoted int8
}

type byPointer struct{}

func (*byPointer) MarshalJSON() ([]byte, error) { return []byte(`{"kept":null}`), nil }

func TestOfWritesWhatEncodingJSONDoes(t *testing.T) {
	value := &struct {
		inner
		Name    string `json:"name"`
		Skipped int    `json:"-"`
		Dash    int    `json:"-,"`
		Quoted  uint64 `json:"quoted,string"`
		Empty   []int  `json:"empty,omitempty"`
		Bytes   []byte
		Array   [2]byte
		Float   float32
		Keys    map[int]any
		Address netip.Addr
		Own     byPointer
		Number  json.Number
		Text    string
		hidden  int
	}{
		inner{"a", -1}, "b", 1, 2, 1 << 63, []int{}, []byte{0, 255}, [2]byte{1, 2}, 0.1, map[int]any{1: true},
		netip.IPv6Loopback(), byPointer{}, "9007199254740993", "\x00\"\\\n<é\xff\u2028", 3,
	}
	want, _ := json.Marshal(value)
	got, err := Of(value)
	if err != nil || !reflect.DeepEqual(parse(t, string(Text(got))), parse(t, string(want))) {
		t.Errorf("got %s, %v\nwant %s", Text(got), err, want)
	}
}

func TestFindReachesThroughObjectsListsAndEscapes(t *testing.T) {
	text := []byte(`{"a": {"b/c": [1, {"d~": 9007199254740993}], "none": null, "0": true}, "z": 0}`)
	for pointer, want := range map[string]string{
		"/a/b~1c/1/d~0": "9007199254740993", "/a/0": "true",
		"/a/none": "", "/a/none/x": "", "/a/none/0": "", "/a/b~1c/2": "", "/a/b~1c/x": "", "/z/x": "", "/y/x": "",
	} {
		if got := string(Find(text, pointer)); got != want {
			t.Errorf("%s is %q, want %q", pointer, got, want)
		}
	}
}

func TestRebaseKeepsWhatTheTypesLack(t *testing.T) {
	original := `{"u":1,"gone":2,"items":[{"name":"a","u":3},{"name":"b","u":4}]}`
	before := `{"zero":"","gone":2,"items":[{"name":"a"},{"name":"b"}]}`
	for after, want := range map[string]string{
		`{"zero":"","items":[{"name":"a","x":5},{"name":"b"}]}`:             `{"items":[{"name":"a","u":3,"x":5},{"name":"b","u":4}],"u":1}`,
		`{"zero":"z","items":[{"name":"c"},{"name":"b"},{"name":"a"}]}`:     `{"items":[{"name":"c"},{"name":"b","u":4},{"name":"a","u":3}],"u":1,"zero":"z"}`,
		`{"items":[{"name":"c"},{"name":"a","x":5},{"name":"b"}],"gone":2}`: `{"gone":2,"items":[{"name":"c"},{"name":"a","u":3,"x":5},{"name":"b","u":4}],"u":1}`,
	} {
		if got := string(Text(Rebase(parse(t, original), parse(t, before), parse(t, after)))); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}
