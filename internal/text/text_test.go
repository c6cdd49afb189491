package text

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"rdma-setup/internal/seeded"

	"pgregory.net/rapid"
)

func TestLinesReadsSavedAndPastedFormsAlike(t *testing.T) {
	for name, input := range map[string]string{
		"clean":    "\na = 1\nb",
		"CRLF":     "\r\na = 1\r\nb",
		"BOM":      "\ufeff\na = 1\nb",
		"UTF-16":   "\xff\xfe\n\x00a\x00 \x00=\x00 \x001\x00\n\x00b\x00",
		"prompt":   "root@node01:~# cat file\na = 1\nb",
		"RHEL":     "[admin@node01 ~]$ cat file\na = 1\nb",
		"dollar":   "$ cat file\na = 1  \nb",
		"coloured": "\n\x1b[01;31m\x1b[Ka\x1b[m\x1b[K =\u00a01\nb",
	} {
		if got := Lines([]byte(input)); !slices.Equal(got, []string{"", "a = 1", "b"}) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestSafeLeavesNoControlCharacter(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.OneOf(rapid.String(),
			rapid.SampledFrom([]string{"\x1b[2J", "\x1b]0;title\a", "\x9b", "\r", "\u202e"}))).Draw(t, "pieces")
		got := Safe(strings.Join(pieces, ""))
		if strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && unicode.IsControl(r) || r == '\u202e' }) {
			t.Fatalf("%q", got)
		}
	})
}

type endless struct{}

func (endless) Read(buffer []byte) (int, error) { return len(buffer), nil }

func TestReadAtMostRefusesEndlessInput(t *testing.T) {
	if _, err := ReadAtMost(endless{}, 2048); err == nil || !strings.Contains(err.Error(), "2 KiB") {
		t.Error(err)
	}
}

func TestFigureClaimsNoMorePrecisionThanItWasGiven(t *testing.T) {
	for value, want := range map[float64]string{0.1: "0.10", 0.089919: "0.0899", 5.49: "5.49", 97.52: "97.5", 1157.87: "1158", 0: "0"} {
		if got := Figure(value); got != want {
			t.Errorf("Figure(%v) = %s, want %s", value, got, want)
		}
	}
}
