package abi

import (
	"unsafe"

	"pintle.dev/pintle/internal/contract"
)

// Go lays these structs out as the canonical ABI lays out the WIT types of the same names.

// list is a list or a string.
type list struct{ address, length uint32 }

// variant is a variant, an option or a result. T must be aligned as its most strictly aligned case is.
type variant[T any] struct {
	tag     uint8
	payload T
}

// The tags of an option and of a result.
const (
	none, some = 0, 1
	ok, failed = 0, 1
)

type objectID struct {
	apiVersion, kind list
	namespace        variant[list]
	name             list
}

type observed struct {
	id     objectID
	object list
	health variant[list]
}

type child struct {
	object               list
	update, removal      uint8
	after, yieldedFields list
	extensions           variant[list]
}

type desired struct {
	children, keep, remove list
	status, metadata       variant[list]
	requeueAfterMs         variant[uint64]
	extensions             variant[list]
}

type problem struct{ reason, message list }

// retry also stands for the case `invalid` of a failure, which is its first field.
type retry struct {
	problem problem
	afterMs variant[uint64]
}

type admitted struct {
	object   variant[list]
	warnings list
}

// returnArea has room for the result of any import.
type returnArea [8]uint64

// call gives an import somewhere to put its result.
func call(function func(area unsafe.Pointer)) *returnArea {
	area := new(returnArea)
	function(unsafe.Pointer(area))
	return area
}

func as[T any](area *returnArea) T {
	return *(*T)(unsafe.Pointer(area))
}

// result reads a result whose error is a problem.
func result[T any](area *returnArea) (value T, refusal *contract.Problem) {
	if outcome := as[variant[problem]](area); outcome.tag == failed {
		lifted := outcome.payload.lift()
		return value, &lifted
	}
	return *(*T)(unsafe.Add(unsafe.Pointer(area), 4)), nil
}

// bytes makes no copy, and is never nil.
func (l list) bytes() []byte {
	if l.length == 0 {
		return []byte{}
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, l.address)), l.length)
}

func (l list) text() string {
	return unsafe.String(unsafe.SliceData(l.bytes()), l.length)
}

func liftOption(option variant[list]) []byte {
	if option.tag == none {
		return nil
	}
	return option.payload.bytes()
}

func liftList[From, To any](l list, lift func(From) To) []To {
	items := make([]To, l.length)
	for i := range items {
		var item From
		items[i] = lift(*(*From)(unsafe.Add(nil, uintptr(l.address)+uintptr(i)*unsafe.Sizeof(item))))
	}
	return items
}

func (id objectID) lift() contract.ObjectID {
	return contract.ObjectID{
		APIVersion: id.apiVersion.text(),
		Kind:       id.kind.text(),
		Namespace:  string(liftOption(id.namespace)),
		Name:       id.name.text(),
	}
}

func (o observed) lift() contract.Observed {
	const progressing, broken = 1, 2
	lifted := contract.Observed{ID: o.id.lift(), Object: o.object.bytes(), Health: o.health.tag}
	if o.health.tag == progressing || o.health.tag == broken {
		lifted.Message = o.health.payload.text()
	}
	return lifted
}

func (p problem) lift() contract.Problem {
	return contract.Problem{Reason: p.reason.text(), Message: p.message.text()}
}
