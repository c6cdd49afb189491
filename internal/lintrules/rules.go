//go:build ruleguard

// Package lintrules holds the project's own lint rules, which gocritic runs.
package lintrules

import "github.com/quasilyte/go-ruleguard/dsl"

// oneEffectOnALine lets the head of an "if" declare something or catch an error, and do nothing else.
func oneEffectOnALine(m dsl.Matcher) {
	m.Match(`if $*_, $last = $*_; $_ { $*_ }`, `if $*_, $last = $*_; $_ { $*_ } else { $*_ }`).
		Where(!m["last"].Type.Is("error")).
		Report("give the assignment a line of its own, before the if")
	m.Match(`if $_++; $_ { $*_ }`, `if $_ += $_; $_ { $*_ }`, `if $_($*_); $_ { $*_ }`).
		Report("give this effect a line of its own, before the if")
}
