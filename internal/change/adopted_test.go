package change

import (
	"crypto/md5"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
)

func TestAPackageThatTheAdminHasTakenUpStaysWithAllThatItNeeds(t *testing.T) {
	const brought = "/var/lib/dpkg/info/server.list: /etc/server\n/var/lib/dpkg/info/server.list: /usr/bin/server\n/etc/server/.keep:\n"
	const byUCF = "/var/lib/ucf/registry: server \t /etc/exports\n/var/lib/ucf/hashfile: %x  /etc/exports\n/etc/exports: %s\n"
	const running = "/proc/7/comm: server\n/proc/7/maps: 1-2 r--p 0 fe:01 9   /usr/bin/server\n/proc/7/status: Name: x\n/proc/7/status: PPid:\t%d\n/proc/7/status: Uid: 0"
	stock := md5.Sum([]byte("stock\n"))
	for since, reason := range map[string]string{
		fmt.Sprintf(byUCF, stock, "stock"): "",
		fmt.Sprintf(byUCF, stock, "/data"): "configured it in /etc/exports",
		"/etc/server/own.conf:":            "configured it in /etc/server/own.conf",
		fmt.Sprintf(running, 1):            "",
		fmt.Sprintf(running, 99):           "process 7, is using it",
	} {
		m := hosttest.New(t, hosttest.Debian+brought)
		installed := m.Apt(map[string][]string{"server": {"lib"}, "lib": nil, "other": nil})
		mustApply(t, m, install(t, m, "server", "other"))
		addLater(t, m, since)
		notes := undo(t, m)
		stays := reason != ""
		must := expect.In(t, fmt.Sprintf("%s: %v, %q", since, installed, notes))
		expect.Equal(must, installed["server"], stays)
		expect.Equal(must, installed["lib"], stays)
		must.NotHold(installed["other"])
		must.Hold(strings.Contains(notes, reason))
	}
}

// addLater adds files that are surely newer than the install: the clock of a file system runs in coarse steps.
func addLater(t *testing.T, m *hosttest.Machine, listing string) {
	m.Add(listing)
	name, _, _ := strings.Cut(listing, ":")
	if err := os.Chtimes(m.Dir+name, time.Time{}, time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
}

func TestAFileThatGoesWithAPackageIsKeptAsACopy(t *testing.T) {
	m := hosttest.New(t, hosttest.Debian+"/var/lib/dpkg/info/server.list: /etc/server\n/etc/server/.keep:")
	m.Apt(map[string][]string{"server": nil})
	mustApply(t, m, install(t, m, "server"))
	addLater(t, m, "/etc/server/secret.key: mine")
	addLater(t, m, "/etc/server/notes: mine too")
	m.On("apt-get purge -y", func([]string) (string, error) { return "", m.Remove("/etc/server/secret.key") })
	notes, copies := undo(t, m), m.Glob(keptDir+"*/etc/server/*")
	if len(copies) != 1 || m.Text(copies[0]) != "mine" || !strings.Contains(notes, copies[0]) {
		t.Error(notes, copies)
	}
}
