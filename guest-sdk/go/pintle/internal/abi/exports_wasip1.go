package abi

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	_ "pintle.dev/pintle/internal/args" // Sets os.Args.
	"pintle.dev/pintle/internal/contract"
)

// Guest is set by the plugin's main function, through pintle.Serve.
var Guest contract.Guest

// Go does not run the main function of a library, which a plugin is.
//
//go:linkname runMain main.main
func runMain()

//go:linkname trap runtime.abort
func trap()

func guest() contract.Guest {
	runMain()
	if Guest == nil {
		panic("the plugin's main function must call pintle.Serve")
	}
	return Guest
}

// reportPanic must be deferred. The host shows the last line that it is given with the trap.
func reportPanic(report func(line string)) {
	if value := recover(); value != nil {
		report(fmt.Sprintf("panicked%s: %v", placeOfPanic(), value))
		trap()
	}
}

func logError(line string) {
	Host{}.Log(contract.Error, line)
}

// placeOfPanic names the innermost frame that is neither the SDK's nor the standard library's.
func placeOfPanic() string {
	callers := make([]uintptr, 100)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		// A file's name begins with its module's path, and with its version too unless that is the main module.
		file, isOwn := strings.CutPrefix(frame.File, mainModule+"/")
		if isOwn || strings.Contains(file, "@") && !strings.HasPrefix(file, "pintle.dev/pintle@") {
			return fmt.Sprintf(" at %s:%d", file, frame.Line)
		}
	}
	return ""
}

// mainModule is the path of the plugin's module. `pintle build` sets it.
var mainModule string

//go:wasmexport pintle:operator/reconciler@1.0.0#describe
func describe() uint32 {
	// No function of the contract may be called from here.
	defer reportPanic(func(line string) { fmt.Fprintln(os.Stderr, line) })
	manifest := lowerSlice(guest().Describe())
	return pin(unsafe.Pointer(&manifest))
}

//go:wasmexport pintle:operator/reconciler@1.0.0#reconcile
func reconcile(parent, parentLength, children, count uint32) uint32 {
	defer reportPanic(logError)
	seen := liftList(list{children, count}, observed.lift)
	wanted, failure := guest().Reconcile(Host{}, list{parent, parentLength}.bytes(), seen)
	if failure != nil {
		return reply(failed, lowerFailure(failure))
	}
	return reply(ok, lowerDesired(wanted))
}

//go:wasmexport pintle:operator/finalizer@1.0.0#finalize
func finalize(parent, parentLength, children, count uint32) uint32 {
	const pending, done = 0, 1
	defer reportPanic(logError)
	seen := liftList(list{children, count}, observed.lift)
	wanted, failure := guest().Finalize(Host{}, list{parent, parentLength}.bytes(), seen)
	switch {
	case failure != nil:
		return reply(failed, lowerFailure(failure))
	case wanted == nil:
		return reply(ok, variant[desired]{tag: done})
	default:
		return reply(ok, variant[desired]{pending, lowerDesired(wanted)})
	}
}

//go:wasmexport pintle:operator/admission@1.0.0#admit
func admit(object, objectLength, hasOld, old, oldLength uint32) uint32 {
	defer reportPanic(logError)
	stored := liftOption(variant[list]{uint8(hasOld), list{old, oldLength}})
	changed, warnings, failure := guest().Admit(Host{}, list{object, objectLength}.bytes(), stored)
	if failure != nil {
		return reply(failed, lowerProblem(failure.Problem))
	}
	return reply(ok, admitted{lowerOption(changed), lowerList(warnings, lowerText)})
}

//go:wasmexport pintle:operator/conversion@1.0.0#convert
func convert(object, objectLength, apiVersion, apiVersionLength uint32) uint32 {
	defer reportPanic(logError)
	converted, failure := guest().Convert(list{object, objectLength}.bytes(), list{apiVersion, apiVersionLength}.text())
	if failure != nil {
		return reply(failed, lowerProblem(failure.Problem))
	}
	return reply(ok, lowerSlice(converted))
}
