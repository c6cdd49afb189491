package change

import (
	"crypto/md5"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
)

func mustApply(t *testing.T, m *hosttest.Machine, actions ...Action) {
	t.Helper()
	if err := apply(t, m, actions...); err != nil {
		t.Fatal(err)
	}
}

func write(name, content string) Action {
	return Action{Kind: WriteFile, Summary: "Write " + name, File: File{Path: name, Content: content}}
}

// withService has one step's file, and another step's unit file and service. The service refuses to stop.
func withService(t *testing.T) *hosttest.Machine {
	m := hosttest.New(t, "")
	m.On("systemctl start", hosttest.Prints(""))
	m.On("systemctl stop", hosttest.Fails("Failed to stop x.service: Operation not permitted"))
	start := Run("Start", "systemctl", "start", "x").UndoneBy(Run("Stop", "systemctl", "stop", "x"))
	mustApply(t, m, InStep("first", []Action{write("/etc/other", "1")})...)
	mustApply(t, m, InStep("second", []Action{write("/etc/x.service", "2"), start})...)
	return m
}

func TestAFailedInverseStaysAndIsTriedAgain(t *testing.T) {
	m := withService(t)
	for range 2 {
		result, err := tryUndo(t, m, UndoOptions{})
		if err != nil || len(result.Failed) != 1 || len(result.Waiting) != 1 {
			t.Fatalf("%+v, %v", result, err)
		}
		if m.Exists("/etc/other") || !m.Exists("/etc/x.service") {
			t.Fatalf("the other step's file should go, and the unit file stay: %v", m.Files("/etc"))
		}
	}
	m.On("systemctl stop", hosttest.Prints(""))
	m.Ran = nil
	undo(t, m)
	undo(t, m)
	if !slices.Equal(m.Ran, []string{"systemctl stop x"}) || len(m.Files("/etc")) > 0 {
		t.Error(m.Ran, m.Files("/etc"))
	}
}

func TestAFailedUndoDoesNotBlockTheNextRun(t *testing.T) {
	m := withService(t)
	_, _ = tryUndo(t, m, UndoOptions{})
	executor, _ := Open(m.Machine)
	defer executor.Close()
	if found := executor.Interrupted(); found != nil || len(executor.Runs()) != 1 {
		t.Errorf("%+v, %v", found, executor.Runs())
	}
}

func TestAnInverseThatCannotSucceedCanBeGivenUp(t *testing.T) {
	m := withService(t)
	result, err := tryUndo(t, m, UndoOptions{GiveUp: true})
	must := expect.In(t, fmt.Sprintf("%+v, %v", result, err))
	must.NoError(err)
	must.NotHold(len(result.Failed) > 0)
	expect.Equal(must, len(result.Notes), 1)
	must.NotHold(len(m.Files("/etc")) > 0)
	m.Ran = nil
	undo(t, m)
	if len(m.Ran) > 0 {
		t.Error(m.Ran)
	}
}

func TestWhatIsGoneAlreadyCountsAsUndone(t *testing.T) {
	m := withService(t)
	m.On("systemctl stop", hosttest.Fails("Failed to stop x.service: Unit x.service not loaded."))
	if notes := undo(t, m); notes != "" || len(m.Files("/etc")) > 0 {
		t.Error(notes, m.Files("/etc"))
	}
}

func TestABestEffortInverseOnlyLeavesANote(t *testing.T) {
	m := hosttest.New(t, "")
	m.On("load", hosttest.Prints(""))
	m.On("unload", hosttest.Fails("it is in use"))
	mustApply(t, m, Run("Load", "load").UndoneBy(Run("Unload", "unload").IfPossible()))
	if notes := undo(t, m); !strings.Contains(notes, "it is in use") {
		t.Error(notes)
	}
}

func TestASecondTryStartsAtTheCommandThatFailed(t *testing.T) {
	m := hosttest.New(t, "")
	m.On("do", hosttest.Prints(""))
	m.On("do third", hosttest.Fails("busy"))
	inverse := Run("Second and third", "do", "second").AndThen("do", "third")
	mustApply(t, m, Run("Do", "do").UndoneBy(Run("First", "do", "first"), inverse))
	_, _ = tryUndo(t, m, UndoOptions{})
	m.On("do third", hosttest.Prints(""))
	m.Ran = nil
	undo(t, m)
	if !slices.Equal(m.Ran, []string{"do third"}) {
		t.Error(m.Ran)
	}
}

func TestAFileThatCannotBeRestoredKeepsItsOlderVersions(t *testing.T) {
	m := hosttest.New(t, "/etc/dir/file: original")
	mustApply(t, m, write("/etc/other", "x"), write("/etc/dir/file", "one"))
	mustApply(t, m, write("/etc/dir/file", "two"))
	m.Delete("/etc/dir/file")
	m.Add("/etc/dir/file/in-the-way:")
	// A folder in the file's place cannot be read, which must not pass for an edit.
	result, err := tryUndo(t, m, UndoOptions{})
	if err != nil || len(result.Failed) != 1 || m.Exists("/etc/other") {
		t.Fatalf("%+v, %v", result, err)
	}
	m.Delete("/etc/dir/file")
	if err := m.WriteFile("/etc/dir/file", []byte("two"), 0o644); err != nil {
		t.Fatal(err)
	}
	if notes := undo(t, m); notes != "" || m.Text("/etc/dir/file") != "original" {
		t.Error(notes, m.Text("/etc/dir/file"))
	}
}

func TestARollbackForALockedOutAdminRestoresFilesAndReportsTheRest(t *testing.T) {
	m := hosttest.New(t, "")
	m.On("ip new", hosttest.Prints(""))
	m.On("ip old", hosttest.Fails("Operation not permitted"))
	executor, _ := Open(m.Machine)
	defer executor.Close()
	mark := executor.Mark()
	actions := []Action{write("/etc/eth0.network", "new"), Run("Set", "ip", "new").UndoneBy(Run("Reset", "ip", "old"))}
	if err := executor.Apply(t.Context(), actions, ignore); err != nil {
		t.Fatal(err)
	}
	err := executor.RollBackTo(t.Context(), mark, ignore)
	must := expect.In(t, err, executor.Made())
	must.NotHold(err == nil)
	must.NotHold(m.Exists("/etc/eth0.network"))
	expect.Equal(must, len(executor.Made()), 1)
	expect.Equal(must, len(executor.Runs()), 1)
}

func TestUndoNeverRemovesTheRunningKernel(t *testing.T) {
	m := hosttest.New(t, "/proc/sys/kernel/osrelease: 6.6.1")
	m.On("install", hosttest.Prints(""))
	remove := Run("Remove the kernel", "remove")
	remove.NotWhileRunning = "6.6.1"
	mustApply(t, m, Run("Install a kernel", "install").UndoneBy(remove))
	if _, err := tryUndo(t, m, UndoOptions{GiveUp: true}); !errors.Is(err, ErrKernelInUse) || len(m.Ran) != 1 {
		t.Fatal(err, m.Ran)
	}
	m.Add("/proc/sys/kernel/osrelease: 6.1.0")
	m.On("remove", hosttest.Prints(""))
	undo(t, m)
	if len(m.Ran) != 2 {
		t.Error(m.Ran)
	}
}

func TestUndoNeverRemovesThePackageOfTheRunningKernel(t *testing.T) {
	m := hosttest.New(t, hosttest.Debian+"/proc/sys/kernel/osrelease: 6.6.1")
	installed := m.Apt(map[string][]string{"image": nil})
	action := install(t, m, "image")
	action.NotWhileRunning = "6.6.1"
	mustApply(t, m, action)
	if _, err := tryUndo(t, m, UndoOptions{}); !errors.Is(err, ErrKernelInUse) || !installed["image"] {
		t.Error(err, m.Ran)
	}
}

// cutOffInstall has apt fail after dpkg has noted the given entries, which it has not yet merged into its status.
func cutOffInstall(t *testing.T, entries ...string) *hosttest.Machine {
	m := hosttest.New(t, hosttest.Debian)
	m.Apt(map[string][]string{"tool": {"lib"}, "lib": nil})
	m.Add("/var/lib/dpkg/status: Package: base\n/var/lib/dpkg/status: Status: install ok installed\n/var/lib/dpkg/status: Version: 1")
	m.Add("/var/lib/dpkg/info/base.list: /etc\n/var/lib/dpkg/info/base.list: /usr")
	action := install(t, m, "tool")
	m.On("apt-get install -y", func(args []string) (string, error) {
		for i, entry := range entries {
			if err := m.WriteFile(fmt.Sprintf("/var/lib/dpkg/updates/%04d", i), []byte(entry), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		return hosttest.Fails("No space left on device")(args)
	})
	if apply(t, m, write("/etc/earlier", "x"), action) == nil {
		t.Fatal("the install did not fail")
	}
	m.On("dpkg", func([]string) (string, error) {
		m.Delete("/var/lib/dpkg/updates")
		return "", nil
	})
	m.Ran = nil
	return m
}

func TestUndoOfACutOffInstallRemovesWhatArrivedAndFetchesNothing(t *testing.T) {
	m := cutOffInstall(t,
		"Package: lib\nStatus: install reinstreq half-installed\n",
		"Package: lib\nStatus: install ok unpacked\nVersion: 1\nConffiles:\n /etc/lib.conf newconffile\n",
		"Package: tool\nStatus: install reinstreq half-installed\n")
	m.Add("/etc/lib.conf:\n/usr/share/tool/data.dpkg-new:\n/usr/share/mine/notes:")
	notes := undo(t, m)
	want := []string{"dpkg --purge --force-remove-reinstreq -- lib tool", "dpkg --configure --pending --force-confold"}
	if notes != "" || !slices.Equal(m.Ran, want) {
		t.Error(notes, m.Ran)
	}
	if m.Exists("/etc/earlier") || m.Exists("/usr/share/tool") || !m.Exists("/usr/share/mine/notes") {
		t.Error(m.Files("/etc"), m.Files("/usr"))
	}
}

func TestUndoOfAnInstallThatUnpackedNothingRunsNoPackageManager(t *testing.T) {
	m := cutOffInstall(t)
	if notes := undo(t, m); notes != "" || len(m.Ran) > 0 || m.Exists("/etc/earlier") {
		t.Error(notes, m.Ran)
	}
}

func TestOnlySettingsThatDifferFromThePackagesAreTheAdmins(t *testing.T) {
	stock := fmt.Sprintf("%x", md5.Sum([]byte("stock\n")))
	for content, yours := range map[string]bool{"stock": false, "edited": true} {
		// The file is not there yet when the install fails, so what we note of it is wrong.
		m := cutOffInstall(t, "Package: lib\nStatus: install ok installed\nVersion: 1\nConffiles:\n /etc/lib.conf "+stock+"\n")
		m.Add("/etc/lib.conf: " + content)
		notes := undo(t, m)
		if strings.Contains(notes, "configured it") != yours || strings.Contains(m.Ran[0], " lib") == yours {
			t.Errorf("%s: %s, %v", content, notes, m.Ran)
		}
	}
}

func TestAGarbledJournalIsRefusedAndKept(t *testing.T) {
	for _, swap := range [][2]string{
		{`"entries"`, `"entrjes"`}, {`"restore-file"`, `"restore-fjle"`}, {`"write-file"`, `"write-fjle"`},
		{`"existed"`, `"exjsted"`}, {`"inverse"`, `"jnverse"`}, {`"done"`, `"dome"`}, {`"args"`, `"arqs"`},
		{`"restore-file"`, `"remove-files"`}, {`"/etc/other"`, `""`},
	} {
		m := withService(t)
		garbled := strings.ReplaceAll(m.Text(journalPath), swap[0], swap[1])
		if err := m.WriteFile(journalPath, []byte(garbled), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Open(m.Machine)
		if err == nil || !strings.Contains(err.Error(), "damaged") || m.Text(journalPath) != garbled {
			t.Errorf("%s: %v", swap[1], err)
		}
	}
}

func TestAnActionThatTheJournalWouldRefuseIsNeverRun(t *testing.T) {
	fetching := Run("Install it again", "apt-get", "install", "tool")
	fetching.Kind, fetching.Packages = InstallPackages, []string{"tool"}
	m := hosttest.New(t, "")
	for _, action := range []Action{{Kind: "paint"}, write("relative", "x"), Run("Do", "do").UndoneBy(Action{Kind: RunCommand}),
		Run("Do", "do").UndoneBy(fetching)} {
		if err := apply(t, m, action); err == nil || len(m.Ran) > 0 {
			t.Errorf("%+v: %v", action, err)
		}
	}
}

func TestAModuleInUseIsNoFailure(t *testing.T) {
	m := hosttest.New(t, "")
	m.On("modprobe --all", hosttest.Prints(""))
	m.On("modprobe --remove", hosttest.Fails("modprobe: FATAL: Module ib_core is in use."))
	mustApply(t, m, Run("Load", "modprobe", "--all", "ib_core").UndoneBy(Run("Unload", "modprobe", "--remove", "ib_core").IfPossible()))
	if notes := undo(t, m); notes != "" {
		t.Error(notes)
	}
}
