package change

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
)

func TestUndoTakesOurLinesOutOfAFileThatWasEditedSince(t *testing.T) {
	const block = blockStart + "x.\nA=1\nB=2\n# To here.\n"
	for _, c := range []struct{ before, written, now, want string }{
		{"a\n", "a\nours\n", "a\nours\ntheirs\n", "a\ntheirs\n"},
		{"a", "a\nours\n", "a\nours\ntheirs\n", "a\ntheirs\n"},
		{"a\nx=1\n", "a\nx=2\n", "b\nx=2\n", "b\nx=1\n"},
		{"a\nx=1\n", "a\nx=2\n", "a\nx=3\n", "a\nx=3\n"},
		{"", block, block + "proxy=p\n", "proxy=p\n"},
		{"", block, strings.Replace(block, "A=1", "A=9", 1), "A=9\n"},
		{"", "[Unit]\nA=1\n", "[Unit]\nA=1\nB=2\n", "[Unit]\nA=1\nB=2\n"},
	} {
		m := hosttest.New(t, "")
		if c.before != "" {
			_ = m.WriteFile("/etc/file", []byte(c.before), 0o644)
		}
		mustApply(t, m, write("/etc/file", c.written))
		_ = m.WriteFile("/etc/file", []byte(c.now), 0o644)
		notes := undo(t, m)
		if got, _ := m.Read("/etc/file"); string(got) != c.want || notes == "" {
			t.Errorf("%+v: %q, %q", c, got, notes)
		}
	}
}

func TestNoLineOfTheAdminsIsLostAndNoneOfOursStays(t *testing.T) {
	insert := func(t *rapid.T, lines []string, owner string) []string {
		lines = slices.Clone(lines)
		for n := range rapid.IntRange(0, 4).Draw(t, "lines") {
			lines = slices.Insert(lines, rapid.IntRange(0, len(lines)).Draw(t, "place"), fmt.Sprintln(owner, n))
		}
		return lines
	}
	seeded.Check(t, 2000, func(t *rapid.T) {
		before := insert(t, nil, "first")
		written := insert(t, before, "ours")
		now := insert(t, written, "later")
		got := withoutOurEdits(strings.Join(before, ""), strings.Join(written, ""), strings.Join(now, ""))
		if want := strings.Join(slices.DeleteFunc(now, func(line string) bool { return strings.HasPrefix(line, "ours") }), ""); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestAFileThatTwoRunsWroteIsNotCalledEdited(t *testing.T) {
	m := hosttest.New(t, "")
	mustApply(t, m, write("/etc/file", "one"))
	mustApply(t, m, write("/etc/file", "two"))
	executor, _ := Open(m.Machine)
	defer executor.Close()
	actions, _ := executor.UndoPlan(t.Context(), Selection{})
	if previews := Previews(t.Context(), m.View, actions); previews[1].Summary != "Delete /etc/file" {
		t.Errorf("%+v", previews)
	}
}

func TestUndoReloadsAfterTheFilesAreBack(t *testing.T) {
	m := hosttest.New(t, "/etc/a: old\n/etc/b: old\n/run/systemd/system/x:")
	var seen []string
	for _, program := range []string{"reload", "systemctl daemon-reload"} {
		m.On(program, func([]string) (string, error) {
			seen = append(seen, program+" "+m.Text("/etc/a")+" "+m.Text("/etc/b"))
			return "", nil
		})
	}
	mustApply(t, m, write("/etc/systemd/system/x.service", "unit"))
	mustApply(t, m, ThenReload([]Action{write("/etc/a", "new"), write("/etc/b", "new")}, Run("Reload", "reload"))...)
	undo(t, m)
	if want := []string{"reload new new", "reload old old", "systemctl daemon-reload old old"}; !slices.Equal(seen, want) {
		t.Error(seen)
	}
}
