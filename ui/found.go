package ui

import (
	"slices"

	"rdma-setup/steps/step"
)

// found holds what the steps have found while the wizard went on without waiting.
type found struct {
	screens []step.Screen
	// read counts those that had come before the last answer, and hidden those that the screen no longer shows.
	read, hidden int
}

func titleOf(screen step.Screen) string {
	if screen.Current < len(screen.Trail) {
		return screen.Trail[screen.Current].Title
	}
	return ""
}

// latest has a line for each finding since the last answer, or for as many of the last as there is room for.
func (f *found) latest(t theme, width, room int) []string {
	const heading, titleWidth = 1, 11
	count := min(len(f.screens)-f.hidden, room-heading)
	if count <= 0 {
		return nil
	}
	lines := []string{t.rule("Found on the way", width)}
	for _, screen := range f.screens[len(f.screens)-count:] {
		lines = append(lines, pad(titleOf(screen), titleWidth)+t.faint.Render(clip(screen.Lead, width-titleWidth)))
	}
	return lines
}

// all shows each finding whole, the latest first, and then what the steps are about.
func (f *found) all(t theme, width int) (lines []string) {
	var explained []string
	titles := map[string]bool{}
	for _, screen := range slices.Backward(f.screens) {
		title := titleOf(screen)
		lines = stack(lines, []string{t.rule(title, width)}, t.page(screen, width, 0))
		if !titles[title] && screen.Explain != "" {
			explained = stack(explained, []string{t.rule("About the "+title+" step", width)}, wrap(screen.Explain, width))
		}
		titles[title] = true
	}
	return stack(lines, explained)
}
