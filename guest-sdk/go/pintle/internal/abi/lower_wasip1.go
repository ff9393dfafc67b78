package abi

import (
	"strings"
	"unsafe"

	"pintle.dev/pintle/internal/contract"
)

// valid makes text that the host accepts. A Go string may hold any bytes, and a WIT string only UTF-8.
func valid(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}

func flag(isSet bool) uint32 {
	if isSet {
		return 1
	}
	return 0
}

func lowerSlice[T any](items []T) list {
	if len(items) == 0 {
		return list{}
	}
	return list{pin(unsafe.Pointer(&items[0])), uint32(len(items))}
}

func lowerText(text string) list {
	text = valid(text)
	return list{pin(unsafe.Pointer(unsafe.StringData(text))), uint32(len(text))}
}

func lowerList[From, To any](items []From, lower func(From) To) list {
	lowered := make([]To, len(items))
	for i, item := range items {
		lowered[i] = lower(item)
	}
	return lowerSlice(lowered)
}

func lowerOption(json []byte) variant[list] {
	if json == nil {
		return variant[list]{}
	}
	return variant[list]{some, lowerSlice(json)}
}

func lowerDelay(ms *uint64) variant[uint64] {
	if ms == nil {
		return variant[uint64]{}
	}
	return variant[uint64]{some, *ms}
}

func lowerID(id contract.ObjectID) objectID {
	namespace := variant[list]{uint8(flag(id.Namespace != "")), lowerText(id.Namespace)}
	return objectID{lowerText(id.APIVersion), lowerText(id.Kind), namespace, lowerText(id.Name)}
}

func lowerChild(c contract.Child) child {
	return child{
		object:        lowerSlice(c.Object),
		update:        c.Update,
		removal:       c.Removal,
		after:         lowerList(c.After, lowerID),
		yieldedFields: lowerList(c.YieldedFields, lowerText),
		extensions:    lowerOption(c.Extensions),
	}
}

func lowerDesired(d *contract.Desired) desired {
	return desired{
		children:       lowerList(d.Children, lowerChild),
		keep:           lowerList(d.Keep, lowerID),
		remove:         lowerList(d.Remove, lowerID),
		status:         lowerOption(d.Status),
		metadata:       lowerOption(d.Metadata),
		requeueAfterMs: lowerDelay(d.RequeueAfterMs),
		extensions:     lowerOption(d.Extensions),
	}
}

func lowerProblem(p contract.Problem) problem {
	return problem{lowerText(p.Reason), lowerText(p.Message)}
}

func lowerFailure(f *contract.Failure) variant[retry] {
	return variant[retry]{uint8(flag(f.Invalid)), retry{lowerProblem(f.Problem), lowerDelay(f.AfterMs)}}
}

// reply returns the address of an export's result.
func reply[T any](tag uint8, payload T) uint32 {
	return pin(unsafe.Pointer(&variant[T]{tag, payload}))
}
