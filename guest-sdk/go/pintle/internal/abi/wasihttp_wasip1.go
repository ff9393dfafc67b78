package abi

import "unsafe"

// The part of wasi:http and wasi:io that Send calls. A resource is a uint32.

//go:wasmimport wasi:http/types@0.2.9 [static]fields.from-list
func fieldsFromList(entries, count uint32, area unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.9 [method]fields.entries
func fieldsEntries(fields uint32, area unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.9 [resource-drop]fields
func dropFields(fields uint32)

//go:wasmimport wasi:http/types@0.2.9 [constructor]outgoing-request
func newRequest(fields uint32) uint32

//go:wasmimport wasi:http/types@0.2.9 [method]outgoing-request.set-method
func requestSetMethod(request, method uint32, other string) uint32

//go:wasmimport wasi:http/types@0.2.9 [method]outgoing-request.set-scheme
func requestSetScheme(request, isSome, scheme uint32, other string) uint32

//go:wasmimport wasi:http/types@0.2.9 [method]outgoing-request.set-authority
func requestSetAuthority(request, isSome uint32, authority string) uint32

//go:wasmimport wasi:http/types@0.2.9 [method]outgoing-request.set-path-with-query
func requestSetTarget(request, isSome uint32, target string) uint32

//go:wasmimport wasi:http/types@0.2.9 [method]outgoing-request.body
func requestBody(request uint32, area unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.9 [resource-drop]outgoing-request
func dropRequest(request uint32)

//go:wasmimport wasi:http/types@0.2.9 [method]outgoing-body.write
func bodyWrite(body uint32, area unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.9 [static]outgoing-body.finish
func bodyFinish(body, hasTrailers, trailers uint32, area unsafe.Pointer)

//go:wasmimport wasi:http/outgoing-handler@0.2.9 handle
func handle(request, hasOptions, options uint32, area unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.9 [method]future-incoming-response.subscribe
func futureSubscribe(future uint32) uint32

//go:wasmimport wasi:http/types@0.2.9 [method]future-incoming-response.get
func futureGet(future uint32, area unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.9 [resource-drop]future-incoming-response
func dropFuture(future uint32)

//go:wasmimport wasi:http/types@0.2.9 [method]incoming-response.status
func responseStatus(response uint32) uint32

//go:wasmimport wasi:http/types@0.2.9 [method]incoming-response.headers
func responseHeaders(response uint32) uint32

//go:wasmimport wasi:http/types@0.2.9 [method]incoming-response.consume
func responseConsume(response uint32, area unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.9 [resource-drop]incoming-response
func dropResponse(response uint32)

//go:wasmimport wasi:http/types@0.2.9 [method]incoming-body.stream
func incomingStream(body uint32, area unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.9 [resource-drop]incoming-body
func dropIncomingBody(body uint32)

//go:wasmimport wasi:io/poll@0.2.9 [method]pollable.block
func pollableBlock(pollable uint32)

//go:wasmimport wasi:io/poll@0.2.9 [resource-drop]pollable
func dropPollable(pollable uint32)

//go:wasmimport wasi:io/streams@0.2.9 [method]output-stream.blocking-write-and-flush
func streamWrite(stream uint32, bytes string, area unsafe.Pointer)

//go:wasmimport wasi:io/streams@0.2.9 [resource-drop]output-stream
func dropOutputStream(stream uint32)

//go:wasmimport wasi:io/streams@0.2.9 [method]input-stream.blocking-read
func streamRead(stream uint32, length uint64, area unsafe.Pointer)

//go:wasmimport wasi:io/streams@0.2.9 [resource-drop]input-stream
func dropInputStream(stream uint32)
