// Package expect lets a test state several things one to a line, so that a failure points at the one that does not hold.
package expect

import "fmt"

// T is a test, or one run of a property test.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Case is a test with what it prints beside any failure: the case's name, or all that it got.
type Case struct {
	t       T
	context string
}

// In begins a case.
func In(t T, context ...any) Case { return Case{t, fmt.Sprintln(context...)} }

// Equal ends the test unless two values are the same.
func Equal[V comparable](c Case, got, want V) {
	c.t.Helper()
	if got != want {
		c.t.Fatalf("got %#v, want %#v, in: %s", got, want, c.context)
	}
}

// NoError ends the test on an error.
func (c Case) NoError(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("got the error %q, in: %s", err, c.context)
	}
}

// Hold ends the test unless the condition holds.
func (c Case) Hold(condition bool) {
	c.t.Helper()
	Equal(c, condition, true)
}

// NotHold ends the test if the condition holds.
func (c Case) NotHold(condition bool) {
	c.t.Helper()
	Equal(c, condition, false)
}
