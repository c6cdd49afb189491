package ui

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"rdma-setup/steps/step"
)

// theme is how things look on one terminal.
type theme struct {
	unicode bool
	// inFull spells a review out, for a reader who has no key to press.
	inFull                                    bool
	renderer                                  *lipgloss.Renderer
	strong, faint, accent, good, bad, caution lipgloss.Style
}

// These mid-tones can be read on white and on black, so the background need not be known.
// A terminal's own cyan and yellow nearly vanish on white, and serve only where there are no more colours.
var (
	accentColour  = lipgloss.CompleteColor{TrueColor: "#0087af", ANSI256: "31", ANSI: "6"}
	goodColour    = lipgloss.CompleteColor{TrueColor: "#00875f", ANSI256: "29", ANSI: "2"}
	badColour     = lipgloss.CompleteColor{TrueColor: "#d75f5f", ANSI256: "167", ANSI: "1"}
	cautionColour = lipgloss.CompleteColor{TrueColor: "#af8700", ANSI256: "136", ANSI: "3"}
)

func newTheme(out io.Writer, unicode bool) theme {
	renderer := lipgloss.NewRenderer(out)
	colour := renderer.NewStyle().Foreground
	return theme{
		unicode: unicode, renderer: renderer,
		strong: renderer.NewStyle().Bold(true), faint: renderer.NewStyle().Faint(true),
		accent: colour(accentColour), good: colour(goodColour), bad: colour(badColour), caution: colour(cautionColour),
	}
}

// Unicode reports whether the terminal can show more than ASCII.
func Unicode() bool {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	term := os.Getenv("TERM")
	return (strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")) && term != "linux" && !strings.HasPrefix(term, "vt")
}

// toASCII keeps every width, so that it can be applied to a finished screen.
var toASCII = strings.NewReplacer(
	"✓", "+", "✗", "x", "●", "*", "○", "o", "▸", ">", "·", "-", "…", "~", "µ", "u",
	"↑↓", "^v", "←→", "<>",
	"↑", "^", "↓", "v", "─", "-", "│", "|", "┤", "|", "└", "+", "█", "#", "░", ".", "–", "-", "×", "x",
	"┄", "-", "▲", "^", "•", "*", "→", ">", "▒", ":", "▪", "o", "▼", "v")

// finish makes a rendered screen fit the terminal's character set.
func (t theme) finish(s string) string {
	if t.unicode {
		return s
	}
	return strings.Map(func(r rune) rune {
		if r > '~' {
			return '?'
		}
		return r
	}, toASCII.Replace(s))
}

func (t theme) symbol(mark step.Mark) string {
	switch mark {
	case step.Good:
		return t.good.Render("✓")
	case step.Bad:
		return t.bad.Render("✗")
	case step.Caution:
		return t.caution.Render("!")
	case step.Waiting:
		return t.faint.Render("○")
	case step.Skipped:
		return t.faint.Render("–")
	default:
		return " "
	}
}
