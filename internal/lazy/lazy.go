// Package lazy puts work off until it is needed. Compiling every pattern at the start would take a fifth of "detect".
package lazy

import (
	"regexp"
	"sync"
)

var declared []func() *regexp.Regexp

// Regexp is for a package's own variables. It returns a function that compiles the pattern at its first call.
func Regexp(pattern string) func() *regexp.Regexp {
	compile := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	declared = append(declared, compile)
	return compile
}

// CompileAll lets a test meet a bad pattern before a user does. It returns how many there are.
func CompileAll() int {
	for _, compile := range declared {
		compile()
	}
	return len(declared)
}
