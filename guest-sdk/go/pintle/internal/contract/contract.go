// Package contract has the types and functions of wit/operator.wit in plain Go. The SDK is written against it, so that
// the same code runs under the host and under pintletest.
//
// JSON is a []byte, in which nil stands for none.
package contract

// ObjectID names an object. An empty Namespace stands for none.
type ObjectID struct {
	APIVersion, Kind, Namespace, Name string
}

// Observed is a child as it stands. Health is the index of its case in the WIT.
type Observed struct {
	ID      ObjectID
	Object  []byte
	Health  uint8
	Message string
}

// Child is a child as it should be. Update and Removal are the indexes of their cases in the WIT.
type Child struct {
	Object          []byte
	Update, Removal uint8
	After           []ObjectID
	YieldedFields   []string
	Extensions      []byte
}

// Desired is a reply.
type Desired struct {
	Children         []Child
	Keep, Remove     []ObjectID
	Status, Metadata []byte
	RequeueAfterMs   *uint64
	Extensions       []byte
}

// Problem is why something was refused or failed.
type Problem struct {
	Reason, Message string
}

// Failure is why a call gives no reply.
type Failure struct {
	Problem
	Invalid bool
	AfterMs *uint64
	// Cause is the plugin's own error. Only pintletest sees it.
	Cause error
}

// WriteFailure is a child that the last pass could not write.
type WriteFailure struct {
	ID ObjectID
	Problem
}

// The cases of a Query's Scope.
const (
	ParentNamespace uint8 = iota
	InNamespace
	AllNamespaces
)

// Query selects objects.
type Query struct {
	APIVersion, Kind          string
	Scope                     uint8
	Namespace, Labels, Fields string
}

// ServerVersion is the API server's version.
type ServerVersion struct {
	Major, Minor int
	GitVersion   string
}

// User is who makes an admission request.
type User struct {
	Name, UID string
	Groups    []string
}

// Request is an HTTP request. Target is its path and query.
type Request struct {
	Method, Scheme, Authority, Target string
	Header                            map[string][]string
	Body                              []byte
}

// Response is an HTTP response.
type Response struct {
	Status int
	Header map[string][]string
	Body   []byte
}

// The levels of a log line.
const (
	Trace uint8 = iota
	Debug
	Info
	Warn
	Error
)

// Host is what a plugin imports. The linker drops each method that a plugin never calls, and its import with it.
type Host interface {
	NowMs() uint64
	DryRun() bool
	Config() []byte
	Secret(key string) ([]byte, bool)
	RandomBytes(count uint32) []byte
	WriteFailures() []WriteFailure
	Log(level uint8, message string)
	EmitEvent(warning bool, reason, message string)
	SetGauge(name string, value float64)
	Get(id ObjectID) ([]byte, *Problem)
	List(query Query) ([][]byte, *Problem)
	IsServed(apiVersion, kind string) (bool, *Problem)
	ServerVersion() ServerVersion
	SetTLS(authority, certificate, key []byte) *Problem
	Token(namespace, serviceAccount string, audiences []string) (string, *Problem)
	Requester() *User
	Attachment(name string) ([]byte, bool)
	Send(request Request) (Response, error)
}

// HostKey is the key of the Host in a call's context.Context.
type HostKey struct{}

// Guest is what a plugin exports.
type Guest interface {
	Describe() []byte
	Reconcile(host Host, parent []byte, children []Observed) (*Desired, *Failure)
	// Finalize returns neither once it is done.
	Finalize(host Host, parent []byte, children []Observed) (*Desired, *Failure)
	Admit(host Host, object, old []byte) (changed []byte, warnings []string, failure *Failure)
	Convert(object []byte, apiVersion string) ([]byte, *Failure)
}

// GuestOf turns a pintle.Plugin into its Guest. Package pintle sets it, which keeps this out of its API.
var GuestOf func(plugin any) Guest
