package text

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Safe makes text from a machine fit to show: it cannot move the cursor, recolour or retitle the terminal.
func Safe(s string) string {
	return strings.ReplaceAll(stripControls(s), "\t", "  ")
}

func stripControls(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s
	}
	s = strings.ToValidUTF8(s, "?")
	if strings.Contains(s, "\x1b") {
		s = strings.ToValidUTF8(ansi.Strip(s), "?")
	}
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, s)
}
