package check

import (
	"slices"
	"strings"
)

// Result is what some checks have found, and how far they could look. A verdict is made of both.
type Result struct {
	Findings []Finding
	// Examined counts the checks that saw all that they asked for.
	Examined int
	// Unexamined names what the others could not see.
	Unexamined []string
}

// NotExamined adds to what could not be seen.
func (r *Result) NotExamined(things ...string) {
	for _, thing := range things {
		if !slices.Contains(r.Unexamined, thing) {
			r.Unexamined = append(r.Unexamined, thing)
		}
	}
}

// Gaps is a sentence that names what was not looked at, or "".
func (r Result) Gaps() string {
	if len(r.Unexamined) == 0 {
		return ""
	}
	return "Not looked at: " + strings.Join(r.Unexamined, "; ") + "."
}
