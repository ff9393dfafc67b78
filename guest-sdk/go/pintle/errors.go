package pintle

import (
	"errors"
	"fmt"
	"time"

	"pintle.dev/pintle/internal/contract"
)

// Error is a failure with a reason, shown in the parent's Reconciled condition. It may be wrapped. Any other error is
// like one from [Retry] with the reason ReconcileError. A failed call changes no child.
type Error struct {
	// Reason is the cause in one CamelCase word, such as QuotaExceeded.
	Reason string
	// Err is the cause in full.
	Err error
	// Terminal says that trying again cannot help.
	Terminal bool
	// Delay, if above zero, is when the host tries again in place of its backoff.
	Delay time.Duration
}

// Error returns the message, without the reason.
func (e *Error) Error() string {
	if e.Err == nil {
		return e.Reason
	}
	return e.Err.Error()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error {
	return e.Err
}

// Invalid returns an error that is not retried, like controller-runtime's TerminalError. The host waits until the
// parent, a child, something that was read, the configuration or the plugin changes. It formats as fmt.Errorf does.
func Invalid(reason, format string, args ...any) error {
	return &Error{Reason: reason, Err: fmt.Errorf(format, args...), Terminal: true}
}

// InvalidField is [Invalid] with the reason InvalidSpec, for the field at a path such as "spec.size".
func InvalidField(path, format string, args ...any) error {
	return Invalid("InvalidSpec", "%s: %w", path, fmt.Errorf(format, args...))
}

// Retry returns an error after which the host tries again, with backoff.
func Retry(reason, format string, args ...any) error {
	return &Error{Reason: reason, Err: fmt.Errorf(format, args...)}
}

// RetryAfter returns an error after which the host tries again once the delay has passed.
func RetryAfter(delay time.Duration, reason, format string, args ...any) error {
	return &Error{Reason: reason, Err: fmt.Errorf(format, args...), Delay: delay}
}

// refusal is retried, since a right that is granted later changes nothing that the host watches.
func refusal(problem *contract.Problem) error {
	if problem == nil {
		return nil
	}
	return Retry(problem.Reason, "%s", problem.Message)
}

// failure gives a plain error the reason plainReason.
func failure(err error, plainReason string) *contract.Failure {
	known := &Error{Reason: plainReason}
	errors.As(err, &known)
	failed := &contract.Failure{
		Problem: contract.Problem{Reason: known.Reason, Message: err.Error()},
		Invalid: known.Terminal,
		Cause:   err,
	}
	if known.Delay > 0 {
		failed.AfterMs = milliseconds(known.Delay)
	}
	return failed
}

// milliseconds rounds up, so that no call comes before its time.
func milliseconds(delay time.Duration) *uint64 {
	ms := (uint64(max(delay, 0)) + 999_999) / 1_000_000
	return &ms
}
