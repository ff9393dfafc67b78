package abi

import "unsafe"

const pageSize = 64 << 10

// The Go runtime's heap ends at bloc, and the instance's memory at blocMax. Memory that is taken here moves both, as
// the runtime's own sbrk does, so the runtime never uses it.
//
//go:linkname bloc runtime.bloc
var bloc uintptr

//go:linkname blocMax runtime.blocMax
var blocMax uintptr

//go:linkname growMemory runtime.growMemory
func growMemory(pages int32) int32

// The unused part of the memory that was last taken.
var next, end uintptr

// realloc gives the host room for what it hands over. Nothing is freed, since an instance lives for one call.
//
// It runs before the runtime is ready and in the middle of imports, so it must never enter the runtime: it allocates
// nothing, and neither it nor what it calls checks the stack.
//
//go:wasmexport cabi_realloc
//go:nosplit
func realloc(old, oldSize, align, size uint32) uint32 {
	start := (next + uintptr(align) - 1) &^ (uintptr(align) - 1)
	if next == 0 || start+uintptr(size) > end {
		if end != bloc {
			start = bloc
		}
		end = (start + uintptr(size) + pageSize) &^ (pageSize - 1)
		// The host ends a call that passes its memory limit, so growing never fails.
		if end > blocMax {
			growMemory(int32((end - blocMax) / pageSize))
			blocMax = end
		}
		bloc = end
	}
	next = start + uintptr(size)
	for i := uint32(0); i < oldSize && i < size; i++ {
		*(*byte)(unsafe.Add(nil, start+uintptr(i))) = *(*byte)(unsafe.Add(nil, old+i))
	}
	return uint32(start)
}

// release lets realloc use the room of some bytes again, if they are the last that it gave out.
func release(bytes list) {
	if uintptr(bytes.address+bytes.length) == next {
		next = uintptr(bytes.address)
	}
}

// pinned keeps on the heap, and alive, all that the host knows only by its address.
var pinned []unsafe.Pointer

func pin(pointer unsafe.Pointer) uint32 {
	pinned = append(pinned, pointer)
	return uint32(uintptr(pointer))
}
