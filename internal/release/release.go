// Package release compares the versions of kernels and distributions.
package release

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/lazy"
)

// Version is the leading numbers of a release: 6.1.0 of "6.1.0-50-amd64". It is empty when unknown.
type Version []int

var leadingNumbers = lazy.Regexp(`^\d{1,9}(\.\d{1,9})*`)

// Parse reads the numbers at the start of s.
func Parse(s string) Version {
	var version Version
	for part := range strings.FieldsFuncSeq(leadingNumbers().FindString(s), func(r rune) bool { return r == '.' }) {
		n, _ := strconv.Atoi(part)
		version = append(version, n)
	}
	return version
}

// Series is the first two numbers, such as "6.1".
func (v Version) Series() string {
	if len(v) < 2 {
		return ""
	}
	return fmt.Sprintf("%d.%d", v[0], v[1])
}

// Span is a range of versions, both ends included: 5.4.200 is within a span that ends at "5.4". An empty end is open.
type Span struct {
	Since string `toml:"since"`
	Until string `toml:"until"`
}

// Holds reports whether v is in the span. An unknown version is taken for the newest.
func (s Span) Holds(v Version) bool {
	if len(v) == 0 {
		return s.Until == ""
	}
	return slices.Compare(v, Parse(s.Since)) >= 0 && !s.EndedBefore(v)
}

// EndedBefore reports whether v is past the span's end.
func (s Span) EndedBefore(v Version) bool {
	until := Parse(s.Until)
	return s.Until != "" && slices.Compare(v[:min(len(v), len(until))], until) > 0
}

func (s Span) String() string {
	if s.Until == "" {
		return "since " + s.Since
	}
	if s.Since == "" {
		return "up to " + s.Until
	}
	return "from " + s.Since + " to " + s.Until
}
