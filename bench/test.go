package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/text"
)

// The operations that perftest measures.
const (
	Write  = "write"
	Read   = "read"
	Send   = "send"
	Atomic = "atomic"
	Raw    = "raw"
)

const defaultSeconds = 10

var operations = []string{Write, Read, Send, Atomic, Raw}

// Test is one perftest program with its options.
type Test struct {
	Operation string
	Latency   bool
	Options
}

// Pair gives the bandwidth test and the latency test of each operation.
func Pair(operations ...string) []Test {
	var tests []Test
	for _, operation := range operations {
		tests = append(tests, Test{Operation: operation}, Test{Operation: operation, Latency: true})
	}
	return tests
}

// Named reads names such as "read_bw", "ib_send_lat", "atomic" for both of its tests, or "all".
func Named(names []string) ([]Test, error) {
	var tests []Test
	for _, name := range names {
		name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
		found := slices.DeleteFunc(Pair(operations...), func(t Test) bool {
			return !slices.Contains([]string{"all", t.Operation, t.name(), t.Program()}, name)
		})
		if len(found) == 0 {
			known := []string{"all"}
			for _, t := range Pair(operations...) {
				known = append(known, t.name())
			}
			return nil, fmt.Errorf("there is no test %q; %s", name, text.Suggest(name, known))
		}
		tests = append(tests, found...)
	}
	return tests, nil
}

func (t Test) name() string {
	if t.Latency {
		return t.Operation + "_lat"
	}
	return t.Operation + "_bw"
}

// Program is the name of perftest's program.
func (t Test) Program() string {
	if t.Operation == Raw {
		return strings.Replace(t.name(), Raw, "raw_ethernet", 1)
	}
	return "ib_" + t.name()
}

// String is the program with the options that were chosen for it.
func (t Test) String() string {
	words := slices.Concat([]string{t.Program()}, t.chosen(), t.Extra)
	if t.Sweep {
		words = append(words, "-a")
	}
	if t.GPU != nil {
		words = append(words, fmt.Sprint("(GPU ", *t.GPU, ")"))
	}
	return strings.Join(words, " ")
}

// Title names the test in words, such as "write bandwidth".
func (t Test) Title() string {
	operation := strings.Replace(t.Operation, Raw, "raw Ethernet", 1)
	if t.Latency {
		return operation + " latency"
	}
	if t.GPU != nil {
		return fmt.Sprint(operation, " bandwidth, GPU ", *t.GPU)
	}
	return operation + " bandwidth"
}

// Readings is how many rows the test prints, one a second. It is 0 for a test that reports only at its end.
func (t Test) Readings() int {
	if t.Latency || t.Sweep || t.Iterations > 0 || t.Operation == Raw || t.RateLimit != "" || t.Operation == Send && t.Bidirectional ||
		t.passes("-e", "--events") {
		return 0
	}
	return cmp.Or(t.Seconds, defaultSeconds)
}

// SweepSizes lists the message sizes that a sweep tries.
func SweepSizes() []int {
	var sizes []int
	for size := 2; size <= 8<<20; size *= 2 {
		sizes = append(sizes, size)
	}
	return sizes
}
