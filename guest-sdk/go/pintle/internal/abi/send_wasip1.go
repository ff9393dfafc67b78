package abi

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"pintle.dev/pintle/internal/contract"
)

const (
	// writeChunk is the most that blocking-write-and-flush takes.
	writeChunk = 4096
	readChunk  = 64 << 10
)

// The cases of wasi:http's `method`, which has `other` after them, and of its `error-code`.
const (
	methods    = "GET HEAD POST PUT DELETE CONNECT OPTIONS TRACE PATCH"
	errorCodes = `
	DNS-timeout DNS-error destination-not-found destination-unavailable destination-IP-prohibited
	destination-IP-unroutable connection-refused connection-terminated connection-timeout connection-read-timeout
	connection-write-timeout connection-limit-reached TLS-protocol-error TLS-certificate-error TLS-alert-received
	HTTP-request-denied HTTP-request-length-required HTTP-request-body-size HTTP-request-method-invalid
	HTTP-request-URI-invalid HTTP-request-URI-too-long HTTP-request-header-section-size HTTP-request-header-size
	HTTP-request-trailer-section-size HTTP-request-trailer-size HTTP-response-incomplete
	HTTP-response-header-section-size HTTP-response-header-size HTTP-response-body-size
	HTTP-response-trailer-section-size HTTP-response-trailer-size HTTP-response-transfer-coding
	HTTP-response-content-coding HTTP-response-timeout HTTP-upgrade-failed HTTP-protocol-error loop-detected
	configuration-error internal-error`
)

type header struct{ name, value list }

// errorCode holds the payload of `internal-error`, the only one that is read. Others have a uint64 in theirs.
type errorCode variant[struct {
	_       [0]uint64
	message variant[list]
}]

// Send makes one blocking exchange.
func (Host) Send(request contract.Request) (contract.Response, error) {
	outgoing, err := requestHead(request)
	if err != nil {
		return contract.Response{}, err
	}
	body := resource(func(area unsafe.Pointer) { requestBody(outgoing, area) })
	writeBody(body, request.Body)

	future, err := resourceOrError(call(func(area unsafe.Pointer) { handle(outgoing, none, 0, area) }), 0)
	if err != nil {
		return contract.Response{}, err
	}
	defer dropFuture(future)
	ready := futureSubscribe(future)
	pollableBlock(ready)
	dropPollable(ready)

	// The result is within an option and another result, which say that it is ready and was not taken before.
	incoming, err := resourceOrError(call(func(area unsafe.Pointer) { futureGet(future, area) }), 2)
	if err != nil {
		return contract.Response{}, err
	}
	defer dropResponse(incoming)
	return readResponse(incoming)
}

// resource calls an import that fails only when it is called twice.
func resource(function func(area unsafe.Pointer)) uint32 {
	return as[variant[uint32]](call(function)).payload
}

// resourceOrError reads a result with an error-code, which begins at the given word of the area.
func resourceOrError(area *returnArea, word int) (uint32, error) {
	if uint8(area[word]) == ok {
		return uint32(area[word+1]), nil
	}
	code := (*errorCode)(unsafe.Pointer(&area[word+1]))
	switch name := strings.Fields(errorCodes)[code.tag]; {
	case name == "HTTP-request-denied":
		return 0, errors.New(
			"the host denied it; the registration's allowedHosts must name the server, and a preview may only GET")
	case name == "internal-error" && code.payload.message.tag == some:
		return 0, errors.New(code.payload.message.payload.text())
	case strings.HasSuffix(name, "-body-size"):
		return 0, errors.New("the body is too large")
	default:
		return 0, errors.New(strings.ReplaceAll(name, "-", " "))
	}
}

func requestHead(request contract.Request) (uint32, error) {
	var headers []header
	// A replay compares requests, so the order must not be a map's.
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		for _, value := range request.Header[name] {
			headers = append(headers, header{lowerText(name), lowerSlice([]byte(value))})
		}
	}
	entries := lowerSlice(headers)
	fields := as[variant[uint32]](call(func(area unsafe.Pointer) { fieldsFromList(entries.address, entries.length, area) }))
	if fields.tag == failed {
		return 0, errors.New("a header is malformed or not allowed")
	}

	known := strings.Fields(methods)
	method := slices.Index(known, request.Method)
	if method < 0 {
		method = len(known)
	}
	outgoing := newRequest(fields.payload)
	if requestSetMethod(outgoing, uint32(method), valid(request.Method)) == failed ||
		requestSetScheme(outgoing, some, flag(request.Scheme == "https"), "") == failed ||
		requestSetAuthority(outgoing, some, valid(request.Authority)) == failed ||
		requestSetTarget(outgoing, some, valid(request.Target)) == failed {
		dropRequest(outgoing)
		return 0, errors.New("the method or the URL is malformed")
	}
	return outgoing, nil
}

// writeBody reports nothing. If the body cannot be written, the response says why.
func writeBody(body uint32, content []byte) {
	stream := resource(func(area unsafe.Pointer) { bodyWrite(body, area) })
	for chunk := range slices.Chunk(content, writeChunk) {
		if as[uint8](call(func(area unsafe.Pointer) { streamWrite(stream, string(chunk), area) })) == failed {
			break
		}
	}
	dropOutputStream(stream)
	call(func(area unsafe.Pointer) { bodyFinish(body, none, 0, area) })
}

func readResponse(incoming uint32) (contract.Response, error) {
	const closed = 1
	response := contract.Response{Status: int(responseStatus(incoming)), Header: map[string][]string{}}

	fields := responseHeaders(incoming)
	entries := as[list](call(func(area unsafe.Pointer) { fieldsEntries(fields, area) }))
	dropFields(fields)
	for _, h := range liftList(entries, func(h header) header { return h }) {
		response.Header[h.name.text()] = append(response.Header[h.name.text()], h.value.text())
	}

	body := resource(func(area unsafe.Pointer) { responseConsume(incoming, area) })
	defer dropIncomingBody(body)
	stream := resource(func(area unsafe.Pointer) { incomingStream(body, area) })
	defer dropInputStream(stream)
	for {
		chunk := as[variant[list]](call(func(area unsafe.Pointer) { streamRead(stream, readChunk, area) }))
		if chunk.tag == failed {
			// The first byte of the payload is the case of the stream-error.
			if uint8(chunk.payload.address) == closed {
				return response, nil
			}
			return contract.Response{}, errors.New("the response's body was cut short")
		}
		response.Body = append(response.Body, chunk.payload.bytes()...)
		release(chunk.payload)
	}
}
