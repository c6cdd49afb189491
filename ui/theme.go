package ui

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"rdma-setup/steps"
)

// theme is how things look on one terminal. It uses only the terminal's own palette and default foreground,
// which the user has made readable on their background, light or dark.
type theme struct {
	unicode                                   bool
	renderer                                  *lipgloss.Renderer
	strong, faint, accent, good, bad, caution lipgloss.Style
}

const accentColour = "6"

func newTheme(out io.Writer, unicode bool) theme {
	renderer := lipgloss.NewRenderer(out)
	colour := func(ansi string) lipgloss.Style { return renderer.NewStyle().Foreground(lipgloss.Color(ansi)) }
	return theme{
		unicode: unicode, renderer: renderer,
		strong: renderer.NewStyle().Bold(true), faint: renderer.NewStyle().Faint(true),
		accent: colour(accentColour), good: colour("2"), bad: colour("1"), caution: colour("3"),
	}
}

// Unicode reports whether the terminal can show more than ASCII.
func Unicode() bool {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	term := os.Getenv("TERM")
	return (strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")) && term != "linux" && !strings.HasPrefix(term, "vt")
}

// toASCII keeps every width, so that it can be applied to a finished screen.
var toASCII = strings.NewReplacer("✓", "+", "✗", "x", "●", "*", "○", "o", "▸", ">", "·", "-", "…", "~", "µ", "u", "↑↓", "^v", "←→", "<>",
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

func (t theme) symbol(mark steps.Mark) string {
	switch mark {
	case steps.Good:
		return t.good.Render("✓")
	case steps.Bad:
		return t.bad.Render("✗")
	case steps.Caution:
		return t.caution.Render("!")
	case steps.Waiting:
		return t.faint.Render("○")
	case steps.Skipped:
		return t.faint.Render("–")
	default:
		return " "
	}
}
