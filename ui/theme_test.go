package ui

import (
	"math"
	"strconv"
	"testing"

	"github.com/charmbracelet/lipgloss"
)

// luminance is WCAG's, from 0 for black to 1 for white.
func luminance(t *testing.T, hex string) (sum float64) {
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		channel, err := strconv.ParseUint(hex[1+2*i:3+2*i], 16, 8)
		if err != nil {
			t.Fatal(err)
		}
		sum += weight * math.Pow((float64(channel)/255+0.055)/1.055, 2.4)
	}
	return sum
}

func TestColoursStandOutOnLightAndDark(t *testing.T) {
	for _, colour := range []lipgloss.CompleteColor{accentColour, goodColour, badColour, cautionColour} {
		for _, background := range []string{"#ffffff", "#000000", "#1e1e1e"} {
			a, b := luminance(t, colour.TrueColor)+0.05, luminance(t, background)+0.05
			if contrast := max(a, b) / min(a, b); contrast < 3 {
				t.Errorf("%s on %s has a contrast of %.1f", colour.TrueColor, background, contrast)
			}
		}
	}
}
