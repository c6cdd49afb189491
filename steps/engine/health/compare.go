package health

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

// Change is one difference between the record and the present.
type Change struct {
	Kind Kind   `json:"kind"`
	What string `json:"what"`
}

func compare(view *host.View, then, now facts) []Change {
	changes := []Change{}
	for _, kind := range kinds {
		names := slices.Sorted(maps.Keys(then[kind]))
		for _, name := range slices.Sorted(maps.Keys(now[kind])) {
			if then[kind][name] == "" {
				names = append(names, name)
			}
		}
		// A kind that has reached its bound lacks names that are there all the same.
		isFull := max(len(then[kind]), len(now[kind])) >= mostOfAKind
		for _, name := range names {
			was, is := then[kind][name], now[kind][name]
			if was == is || isFull && (was == "" || is == "") {
				continue
			}
			if what := describe(view, kind, name, was, is); what != "" {
				changes = append(changes, Change{kind, text.Safe(what)})
			}
		}
	}
	return changes
}

// describe words a difference, or returns "" where one side could not be read.
func describe(view *host.View, kind Kind, name, was, is string) string {
	switch {
	case kind == settings:
		file, line, _ := strings.Cut(name, "\n")
		return fmt.Sprintf("%s has %s %q%s", file, map[bool]string{true: "gained", false: "lost"}[was == ""], line, writtenOn(view, file))
	case kind == files && is == "":
		if _, err := view.Stat(name); !errors.Is(err, fs.ErrNotExist) {
			return ""
		}
		return name + " was deleted"
	case kind == files:
		return name + map[bool]string{true: " is new", false: " was edited"}[was == ""] + writtenOn(view, name)
	case kind == packages && was == "":
		return name + " " + is + " was installed"
	case kind == packages && is == "":
		return name + " was removed"
	case (kind == services || was == "loaded") && is == "":
		return name + " is no longer " + was
	case kind == services:
		return name + " is now " + is
	case was == "" || is == "":
		return ""
	case kind == boot:
		return "the node was restarted" + bootedOn(view)
	case kind == cables:
		return name + " led to " + was + ", and now to " + is
	}
	return name + " was " + was + ", and is now " + is
}

func writtenOn(view *host.View, file string) string {
	info, err := view.Stat(file)
	if err != nil {
		return ""
	}
	return " (" + text.TimeOfDay(info.ModTime()) + ")"
}

var bootTime = lazy.Regexp(`(?m)^btime (\d+)`)

func bootedOn(view *host.View) string {
	match := bootTime().FindStringSubmatch(view.Text("/proc/stat"))
	if match == nil {
		return ""
	}
	seconds, _ := strconv.ParseInt(match[1], 10, 64) // it is all digits
	return " (" + text.TimeOfDay(time.Unix(seconds, 0)) + ")"
}
