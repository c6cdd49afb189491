// Package seeded runs property tests from a fixed seed, so that a failure repeats.
// To explore further, pass -rapid.seed and -rapid.checks to go test.
package seeded

import (
	"flag"
	"strconv"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// given is read before Check sets any flag itself.
var given = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { names[f.Name] = true })
	return names
})

// Check tries a property on the given number of inputs.
func Check(t *testing.T, inputs int, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(inputs), "rapid.nofailfile": "true"} {
		if !given()[name] {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, property)
}
