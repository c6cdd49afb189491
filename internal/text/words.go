package text

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Count gives "1 package" or "3 packages".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if strings.HasSuffix(noun, "ch") {
		noun += "e"
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List gives "a, b and c", with the given last joint.
func List(items []string, joint string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	last := len(items) - 1
	return strings.Join(items[:last], ", ") + " " + joint + " " + items[last]
}

// Few joins the first items of a list that may be long, and counts the rest.
func Few(items []string) string {
	const most = 12
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most-1], ", "), len(items)-most+1)
}

// Sentence turns an error's text into a sentence. A first word that names a program or file keeps its case.
func Sentence(s string) string {
	if s == "" {
		return ""
	}
	word, _, _ := strings.Cut(s, " ")
	if !strings.ContainsAny(word, "-_./:0123456789") {
		s = Capitalise(s)
	}
	if !strings.ContainsAny(s[len(s)-1:], ".!?") {
		s += "."
	}
	return s
}

// Size gives a byte count in binary units.
func Size(bytes int64) string {
	value := float64(bytes)
	for _, unit := range []string{"bytes", "KiB", "MiB"} {
		if value < 1024 {
			return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64) + " " + unit
		}
		value /= 1024
	}
	return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64) + " GiB"
}

// Figure gives a measurement to about three significant digits, never with an exponent.
func Figure(value float64) string {
	decimals := 0
	if value > 0 {
		decimals = min(max(2-int(math.Floor(math.Log10(value))), 0), 6)
	}
	figure := strconv.FormatFloat(value, 'f', decimals, 64)
	// perftest prints two decimals for most values; a third zero would claim a precision that it did not.
	for ; decimals > 2 && strings.HasSuffix(figure, "0"); decimals-- {
		figure = figure[:len(figure)-1]
	}
	return figure
}

// Suggest names what a mistyped word probably meant, or else all that is allowed.
func Suggest(word string, allowed []string) string {
	best, bestDistance := "", 3
	for _, candidate := range allowed {
		if d := levenshtein.ComputeDistance(word, candidate); d < bestDistance && d < len(candidate) {
			best, bestDistance = candidate, d
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "expected " + List(allowed, "or")
}

// TimeOfDay gives a moment to the minute, without the year.
func TimeOfDay(moment time.Time) string { return moment.Format("2 Jan 15:04") }

// Capitalise puts the first letter in upper case.
func Capitalise(words string) string {
	first, size := utf8.DecodeRuneInString(words)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + words[size:]
}

// Exact spells a figure with the digits that perftest printed. One that was converted from MiB/s gets as many.
func Exact(value float64, unit string) string {
	digits := strconv.FormatFloat(value, 'f', -1, 64)
	_, decimals, _ := strings.Cut(digits, ".")
	switch {
	case len(decimals) > 6 && value < 1:
		digits = Figure(value)
	case len(decimals) > 6 || len(decimals) < 2:
		digits = strconv.FormatFloat(value, 'f', 2, 64)
	}
	return digits + " " + unit
}

// Rate gives a bandwidth to three digits, in the unit that suits it.
func Rate(gbps float64) string {
	if gbps == 0 {
		return "0 b/s"
	}
	return scaled(gbps*1e9, " b/s", " kb/s", " Mb/s", " Gb/s", " Tb/s")
}

// Measured gives a figure in Gb/s or µs to three digits, in the unit that suits it.
func Measured(value float64, unit string) string {
	switch {
	case unit == "Gb/s":
		return Rate(value)
	case unit == "µs" && value >= 1:
		return scaled(value, " µs", " ms", " s")
	}
	return Figure(value) + " " + unit
}

// UnitOf is the unit in which Measured spells a figure, and how many of it make one of the figure's own.
func UnitOf(value float64, unit string) (suited string, factor float64) {
	_, suited, _ = strings.Cut(Measured(value, unit), " ")
	factors := map[string]float64{"kb/s": 1e6, "Mb/s": 1e3, "Tb/s": 1e-3, "ms": 1e-3, "s": 1e-6}
	if factors[suited] == 0 {
		return unit, 1
	}
	return suited, factors[suited]
}

// Span gives the lowest and the highest of some figures, each as Measured does. A unit that they share is said once.
func Span(values []float64, unit string) string {
	low, high := Measured(slices.Min(values), unit), Measured(slices.Max(values), unit)
	if low == high {
		return low
	}
	if digits, lowUnit, _ := strings.Cut(low, " "); strings.HasSuffix(high, " "+lowUnit) {
		low = digits
	}
	return low + " to " + high
}

// Short gives a count to three digits, such as 12.3k.
func Short(count uint64) string {
	if count < 10000 {
		return strconv.FormatUint(count, 10)
	}
	return scaled(float64(count), "", "k", "M", "G", "T", "P", "E")
}

func scaled(value float64, units ...string) string {
	for len(units) > 1 && value >= 999.5 {
		value, units = value/1000, units[1:]
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return Figure(rounded) + units[0]
}
