package abi

import (
	"unsafe"

	"pintle.dev/pintle/internal/contract"
)

// Host is the real contract.Host.
type Host struct{}

//go:wasmimport pintle:operator/context@1.0.0 now-ms
func nowMs() uint64

func (Host) NowMs() uint64 { return nowMs() }

//go:wasmimport pintle:operator/context@1.0.0 dry-run
func dryRun() uint32

func (Host) DryRun() bool { return dryRun() != 0 }

//go:wasmimport pintle:operator/context@1.0.0 config
func config(area unsafe.Pointer)

func (Host) Config() []byte {
	return liftOption(as[variant[list]](call(func(area unsafe.Pointer) { config(area) })))
}

//go:wasmimport pintle:operator/context@1.0.0 secret
func secret(key string, area unsafe.Pointer)

func (Host) Secret(key string) ([]byte, bool) {
	value := liftOption(as[variant[list]](call(func(area unsafe.Pointer) { secret(valid(key), area) })))
	return value, value != nil
}

//go:wasmimport pintle:operator/context@1.0.0 random-bytes
func randomBytes(count uint32, area unsafe.Pointer)

func (Host) RandomBytes(count uint32) []byte {
	return as[list](call(func(area unsafe.Pointer) { randomBytes(count, area) })).bytes()
}

//go:wasmimport pintle:operator/context@1.0.0 write-failures
func writeFailures(area unsafe.Pointer)

func (Host) WriteFailures() []contract.WriteFailure {
	type failure struct {
		id      objectID
		problem problem
	}
	failures := as[list](call(func(area unsafe.Pointer) { writeFailures(area) }))
	return liftList(failures, func(f failure) contract.WriteFailure {
		return contract.WriteFailure{ID: f.id.lift(), Problem: f.problem.lift()}
	})
}

//go:wasmimport pintle:operator/context@1.0.0 log
func log(level uint32, message string)

func (Host) Log(level uint8, message string) { log(uint32(level), valid(message)) }

//go:wasmimport pintle:operator/context@1.0.0 emit-event
func emitEvent(eventType uint32, reason, message string)

func (Host) EmitEvent(warning bool, reason, message string) {
	emitEvent(flag(warning), valid(reason), valid(message))
}

//go:wasmimport pintle:operator/context@1.0.0 set-gauge
func setGauge(name string, value float64)

func (Host) SetGauge(name string, value float64) { setGauge(valid(name), value) }

//go:wasmimport pintle:operator/cluster@1.0.0 get
func get(apiVersion, kind string, hasNamespace uint32, namespace, name string, area unsafe.Pointer)

func (Host) Get(id contract.ObjectID) ([]byte, *contract.Problem) {
	found, refusal := result[variant[list]](call(func(area unsafe.Pointer) {
		get(valid(id.APIVersion), valid(id.Kind), flag(id.Namespace != ""), valid(id.Namespace), valid(id.Name), area)
	}))
	return liftOption(found), refusal
}

//go:wasmimport pintle:operator/cluster@1.0.0 list
func listObjects(apiVersion, kind string, scope uint32, namespace, labels, fields string, area unsafe.Pointer)

func (Host) List(q contract.Query) ([][]byte, *contract.Problem) {
	found, refusal := result[list](call(func(area unsafe.Pointer) {
		namespace, labels, fields := valid(q.Namespace), valid(q.Labels), valid(q.Fields)
		listObjects(valid(q.APIVersion), valid(q.Kind), uint32(q.Scope), namespace, labels, fields, area)
	}))
	return liftList(found, list.bytes), refusal
}

//go:wasmimport pintle:operator/discovery@1.0.0 is-served
func isServed(apiVersion, kind string, area unsafe.Pointer)

func (Host) IsServed(apiVersion, kind string) (bool, *contract.Problem) {
	return result[bool](call(func(area unsafe.Pointer) { isServed(valid(apiVersion), valid(kind), area) }))
}

//go:wasmimport pintle:operator/discovery@1.0.0 version
func version(area unsafe.Pointer)

func (Host) ServerVersion() contract.ServerVersion {
	type serverVersion struct {
		major, minor uint32
		gitVersion   list
	}
	v := as[serverVersion](call(func(area unsafe.Pointer) { version(area) }))
	return contract.ServerVersion{Major: int(v.major), Minor: int(v.minor), GitVersion: v.gitVersion.text()}
}

//go:wasmimport pintle:operator/credentials@1.0.0 set-tls
func setTLS(hasAuthority uint32, authority string, hasIdentity uint32, certificate, key string, area unsafe.Pointer)

func (Host) SetTLS(authority, certificate, key []byte) *contract.Problem {
	hasAuthority, hasIdentity := flag(authority != nil), flag(certificate != nil || key != nil)
	_, refusal := result[struct{}](call(func(area unsafe.Pointer) {
		setTLS(hasAuthority, valid(string(authority)), hasIdentity, valid(string(certificate)), valid(string(key)), area)
	}))
	return refusal
}

//go:wasmimport pintle:operator/credentials@1.0.0 token
func token(hasNamespace uint32, namespace, serviceAccount string, audiences, count uint32, area unsafe.Pointer)

func (Host) Token(namespace, serviceAccount string, audiences []string) (string, *contract.Problem) {
	lowered := lowerList(audiences, lowerText)
	issued, refusal := result[list](call(func(area unsafe.Pointer) {
		token(flag(namespace != ""), valid(namespace), valid(serviceAccount), lowered.address, lowered.length, area)
	}))
	return issued.text(), refusal
}

//go:wasmimport pintle:operator/review@1.0.0 requester
func requester(area unsafe.Pointer)

func (Host) Requester() *contract.User {
	type user struct{ name, uid, groups list }
	found := as[variant[user]](call(func(area unsafe.Pointer) { requester(area) }))
	if found.tag == none {
		return nil
	}
	u := found.payload
	return &contract.User{Name: u.name.text(), UID: u.uid.text(), Groups: liftList(u.groups, list.text)}
}

//go:wasmimport pintle:operator/attachments@1.0.0 read
func readAttachment(name string, area unsafe.Pointer)

func (Host) Attachment(name string) ([]byte, bool) {
	data := liftOption(as[variant[list]](call(func(area unsafe.Pointer) { readAttachment(valid(name), area) })))
	return data, data != nil
}
