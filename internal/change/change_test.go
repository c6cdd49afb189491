package change

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
)

func ignore(Update) {}

func apply(t testing.TB, m *hosttest.Machine, actions ...Action) error {
	t.Helper()
	executor, err := Open(m.Machine)
	if err != nil {
		t.Fatal(err)
	}
	defer executor.Close()
	return executor.Apply(t.Context(), actions, ignore)
}

func tryUndo(t testing.TB, m *hosttest.Machine, options UndoOptions) (UndoResult, error) {
	t.Helper()
	executor, err := Open(m.Machine)
	if err != nil {
		t.Fatal(err)
	}
	defer executor.Close()
	return executor.Undo(t.Context(), options, ignore)
}

// undo must take everything back. It returns the notes.
func undo(t testing.TB, m *hosttest.Machine) string {
	t.Helper()
	result, err := tryUndo(t, m, UndoOptions{})
	if err := errors.Join(err, result.Err()); err != nil {
		t.Fatal(err)
	}
	return strings.Join(result.Notes, "\n")
}

func install(t *testing.T, m *hosttest.Machine, names ...string) Action {
	t.Helper()
	actions, err := Supply{Refresh: Refresh{Done: true}}.Ensure(t.Context(), m.View, names)
	if err != nil || len(actions) != 1 {
		t.Fatal(actions, err)
	}
	return actions[0]
}

func TestUndoRestoresFilesAfterAnySeriesOfWrites(t *testing.T) {
	seeded.Check(t, 30, func(rt *rapid.T) {
		m := hosttest.New(t, "/etc/old: original")
		before := m.Files("/etc")
		for range rapid.IntRange(1, 4).Draw(rt, "runs") {
			name := rapid.SampledFrom([]string{"/etc/old", "/etc/new", "/etc/a/b/c", "/etc/a/d"}).Draw(rt, "file")
			if err := apply(t, m, EnsureFile(m.View, "write", name, rapid.StringN(0, 3, -1).Draw(rt, "content"))...); err != nil {
				rt.Fatal(err)
			}
		}
		if notes := undo(t, m); notes != "" || !maps.Equal(m.Files("/etc"), before) || m.Exists("/etc/a") {
			rt.Fatalf("%v; %s", m.Files("/etc"), notes)
		}
	})
}

func TestTheInverseIsOnDiskBeforeTheChange(t *testing.T) {
	m := hosttest.New(t, "")
	m.On("start", func([]string) (string, error) {
		j, err := loadJournal(m.View)
		must := expect.In(t, fmt.Sprintf("%+v, %v", j, err))
		must.NoError(err)
		expect.Equal(must, len(j.Entries), 1)
		expect.Equal(must, j.Entries[0].State, started)
		expect.Equal(must, j.Entries[0].Inverse[0].Command.Args[0], "stop")
		return "", nil
	})
	if err := apply(t, m, Run("Start", "start").UndoneBy(Run("Stop", "stop"))); err != nil || len(m.Ran) != 1 {
		t.Fatal(err, m.Ran)
	}
}

func TestAFailedActionStopsTheRunAndIsStillUndone(t *testing.T) {
	m := hosttest.New(t, "")
	m.On("start", hosttest.Fails("half done"))
	m.On("stop", hosttest.Prints(""))
	if err := apply(t, m, Run("Start", "start").UndoneBy(Run("Stop", "stop")), Run("Never", "never")); err == nil {
		t.Error("no error")
	}
	undo(t, m)
	undo(t, m)
	if !slices.Equal(m.Ran, []string{"start", "stop"}) {
		t.Error(m.Ran)
	}
}

func TestUndoLeavesAnEditedFile(t *testing.T) {
	m := hosttest.New(t, "")
	if err := apply(t, m, EnsureFile(m.View, "write", "/etc/x", "ours\n")...); err != nil {
		t.Fatal(err)
	}
	m.Add("/etc/x: theirs")
	if notes := undo(t, m); m.Text("/etc/x") != "theirs" || !strings.Contains(notes, "edited") {
		t.Error(m.Text("/etc/x"), notes)
	}
}

func TestUndoRemovesOnlyPackagesThatWeAddedAndNothingNeeds(t *testing.T) {
	m := hosttest.New(t, hosttest.Debian)
	installed := m.Apt(map[string][]string{"tool": {"lib", "base"}, "lib": nil, "base": nil, "theirs": {"lib"}})
	theirs := func(name string) {
		if _, err := host.Output(t.Context(), m, host.Command{Args: []string{"apt-get", "install", "-y", "--", name}}); err != nil {
			t.Fatal(err)
		}
	}
	theirs("base")
	if err := apply(t, m, install(t, m, "tool", "base")); err != nil {
		t.Fatal(err)
	}
	theirs("theirs")
	notes := undo(t, m)
	got := slices.Sorted(maps.Keys(installed))
	if !slices.Equal(got, []string{"base", "lib", "theirs"}) || !strings.Contains(notes, "theirs needs it") {
		t.Error(got, notes)
	}
}

func TestARemovalIsANamedRiskAndNeverASurprise(t *testing.T) {
	m := hosttest.New(t, hosttest.Debian)
	m.Apt(map[string][]string{"tool": nil})
	harmless := install(t, m, "tool")
	m.On("apt-get --simulate install", hosttest.Prints("Remv rival [1]\nInst libc6 [1] (2)\nInst tool (1)"))
	action := install(t, m, "tool")
	if len(action.Risks) != 1 || !strings.Contains(action.Irreversible, "upgrades libc6 and removes rival") {
		t.Errorf("%+v", action)
	}
	if err := apply(t, m, harmless); err == nil || !strings.Contains(errors.Unwrap(err).Error(), "rival") {
		t.Error(err)
	}
}

func TestABadJournalIsReportedAndKept(t *testing.T) {
	for content, want := range map[string]string{`{"version": 99}`: "newer", `{"vers`: "damaged"} {
		m := hosttest.New(t, journalPath+": "+content)
		_, err := Open(m.Machine)
		if err == nil || !strings.Contains(err.Error(), want) || m.Text(journalPath) != content {
			t.Error(content, err)
		}
	}
}

func TestASecondExecutorIsRefused(t *testing.T) {
	m := hosttest.New(t, "")
	holder, err := Open(m.Machine)
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	if _, err := Open(m.Machine); err == nil || !strings.Contains(err.Error(), "another rdma-setup (process ") {
		t.Error(err)
	}
}

func TestStateThatAnotherUserCouldHaveWrittenIsRefused(t *testing.T) {
	for _, name := range []string{StateDir, journalPath, LogDir} {
		m := hosttest.New(t, "")
		if err := errors.Join(apply(t, m, EnsureFile(m.View, "write", "/etc/new", "x")...), os.Chmod(m.Dir+name, 0o777)); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(m.Machine); err == nil || !strings.Contains(err.Error(), name+", so it is not trusted") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAJournalThatParsesButIsIncompleteIsKept(t *testing.T) {
	for _, content := range []string{"null", "{}", `{"version":1,"entries":[null]}`, `{"version":1,"entries":[{"state":"done","inverse":[{"kind":"restore-file"}]}]}`} {
		m := hosttest.New(t, journalPath+": "+content)
		_, err := Open(m.Machine)
		if err == nil || !strings.Contains(err.Error(), "damaged") || m.Text(journalPath) != content {
			t.Errorf("%s: %v", content, err)
		}
	}
}

func TestAnInstallThatFilledTheDiskIsFinishedFirst(t *testing.T) {
	m := hosttest.New(t, hosttest.Debian)
	m.Apt(map[string][]string{"perftest": nil})
	action := install(t, m, "perftest")
	m.On("apt-get install -y", func(args []string) (string, error) {
		m.Add("/var/lib/dpkg/status: Package: perftest\n/var/lib/dpkg/status: Status: install reinstreq half-installed")
		return hosttest.Fails("No space left on device")(args)
	})
	if apply(t, m, action) == nil {
		t.Fatal("it did not fail")
	}
	m.Apt(map[string][]string{"perftest": nil})
	m.On("dpkg --configure", hosttest.Fails("perftest is in a very bad inconsistent state"))
	executor, _ := Open(m.Machine)
	defer executor.Close()
	err := executor.Recover(t.Context(), executor.Interrupted(), ignore)
	if err != nil || executor.Interrupted() != nil || !strings.Contains(m.Text("/var/lib/dpkg/status"), "ok installed") {
		t.Error(err, m.Ran)
	}
}
