package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/seeded"

	"pgregory.net/rapid"
)

func TestDirectoryResolvesLinksInsideItself(t *testing.T) {
	dir := t.TempDir()
	err := errors.Join(os.MkdirAll(dir+"/etc", 0o755), os.WriteFile(dir+"/etc/passwd", []byte("inside"), 0o600),
		os.Symlink("/etc/passwd", dir+"/absolute"), os.Symlink("../../../../etc/passwd", dir+"/climbing"),
		os.Symlink("loop", dir+"/loop"), syscall.Mkfifo(dir+"/pipe", 0o600))
	view, dirErr := Directory(dir)
	if err != nil || dirErr != nil {
		t.Fatal(err, dirErr)
	}
	for name, want := range map[string]string{"/absolute": "inside", "/climbing": "inside", "/loop": "", "/pipe": ""} {
		if got := view.Text(name); got != want {
			t.Errorf("%s reads %q, want %q", name, got, want)
		}
	}
	if _, err := view.Query(t.Context(), "lspci"); !errors.Is(err, ErrUnknown) {
		t.Errorf("a directory ran a program: %v", err)
	}
}

func TestAViewRunsOnlyListedQueries(t *testing.T) {
	marker := filepath.Join(t.TempDir(), "changed")
	view := Allow(Local().View, Query{Words: []string{"apt-get", "--simulate"}, Deadline: time.Minute})
	for _, args := range [][]string{{"touch", marker}, {"apt-get", "moo"}} {
		if _, err := view.Query(t.Context(), args...); err == nil || !strings.Contains(err.Error(), "read-only") {
			t.Errorf("%v: %v", args, err)
		}
	}
}

func TestQuoteSurvivesAShell(t *testing.T) {
	seeded.Check(t, 200, func(rt *rapid.T) {
		words := rapid.SliceOfN(rapid.StringMatching("[a-z '\"$`\\\\;&|*?~#=(){}<>!-]{0,8}"), 1, 4).Draw(rt, "words")
		output, err := Output(t.Context(), Local(), Command{Args: []string{"sh", "-c", Quote(append([]string{"printf", `%s\n`}, words...))}})
		if err != nil || output != strings.Join(words, "\n")+"\n" {
			rt.Fatalf("%q, %v", output, err)
		}
	})
}

func TestPeerNamesStayNames(t *testing.T) {
	for name, ok := range map[string]bool{"node2": true, "me@192.0.2.2": true, "fe80::1%ib0": true, "-oProxyCommand=x": false,
		"a b": false, "a;b": false, "$(x)": false, "": false} {
		if err := CheckPeerName(name); (err == nil) != ok {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestProgramsRunInASessionOfTheirOwnWithAPlainLocale(t *testing.T) {
	t.Setenv("PATH", "/usr/bin:/bin:.")
	output, err := Output(t.Context(), Local(),
		Command{Args: []string{"sh", "-c", `echo $LC_ALL $PATH $$ $(cut -d' ' -f6 /proc/$$/stat)`}, Uninterruptible: true})
	got := strings.Fields(output)
	must := expect.In(t, fmt.Sprintf("%q, %v", output, err))
	must.NoError(err)
	expect.Equal(must, len(got), 4)
	expect.Equal(must, got[0], "C")
	expect.Equal(must, got[2], got[3])
	if path := filepath.SplitList(got[1]); !slices.Contains(path, "/usr/sbin") || slices.Contains(path, ".") {
		t.Errorf("PATH is %s", got[1])
	}
}

func TestAnUninterruptibleCommandOutlastsACancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	gate := filepath.Join(t.TempDir(), "gate")
	var lines []string
	script := `echo begun; until [ -e "$0" ]; do sleep 0.01; done; echo ended`
	err := Local().Run(ctx, Command{Args: []string{"sh", "-c", script, gate}, Uninterruptible: true}, func(line string) {
		lines = append(lines, line)
		cancel()
		_ = os.WriteFile(gate, nil, 0o600)
	})
	if err != nil || !slices.Equal(lines, []string{"begun", "ended"}) {
		t.Errorf("%q, %v", lines, err)
	}
}

func TestACommandEndsWithItsCaller(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	pid := 0
	err := Local().Run(ctx, EndWithCaller([]string{"sh", "-c", "echo $$; exec sleep 600"}), func(line string) {
		if pid == 0 {
			pid, _ = strconv.Atoi(line)
		}
		cancel()
	})
	_, statErr := os.Stat(fmt.Sprint("/proc/", pid))
	if !errors.Is(err, context.Canceled) || pid == 0 || statErr == nil {
		t.Errorf("process %d: %v, %v", pid, err, statErr)
	}
}

func TestWriteFileKeepsTheModeOfAFileThatExists(t *testing.T) {
	machine := Compose(t.TempDir(), nil)
	if err := errors.Join(machine.WriteFile("/a/b", []byte("1"), 0o600), machine.WriteFile("/a/b", []byte("2"), 0o644)); err != nil {
		t.Fatal(err)
	}
	info, _ := machine.Stat("/a/b")
	if info.Mode().Perm() != 0o600 || machine.Text("/a/b") != "2" || len(machine.List("/a")) != 1 {
		t.Errorf("%v %q %v", info.Mode(), machine.Text("/a/b"), machine.List("/a"))
	}
}

func TestASnapshotKeepsOfSettingsOnlyWhatIsNoSecret(t *testing.T) {
	for name, c := range map[string]struct{ content, kept string }{
		"etc/netplan/a.yaml":       {"network:\n  password: hunter2\n  key: |\n    hunter2\n  mtu: 9000 # hunter2\n  - from: 192.0.2.1\n", "network:\n  - from: 192.0.2.1\n"},
		"etc/profile.d/a.sh":       {"export TOKEN=hunter2 NCCL_IB_HCA='a b'\nif x; then UCX_TLS=tcp; fi\n", "NCCL_IB_HCA='a b'\nUCX_TLS=$(unknown)\n"},
		"etc/cron.d/rdma-setup":    {"* * * * * root curl hunter2\n", ""},
		"etc/rdma-setup/notify.sh": {"#!/bin/sh\ncurl hunter2\n", ""},
		"etc/rdma-setup/tuning.sh": {"#!/bin/sh\n# Written by rdma-setup\n", "#!/bin/sh\n# Written by rdma-setup\n"},
		"etc/conf.d/net":           {"config_eth0=\"dhcp\" password_ppp0=\"hunter2\"\nmtu_eth0=9000\n", "mtu_eth0=9000\n"},
		"etc/fstab": {"//a/b /c cifs user=me%hunter2 0 0\n# hunter2\nm:/ /d ceph secret=hunter2,ro 0 0\na:/b /e nfs rdma,port=20049 0 0",
			"m:/ /d ceph ,ro 0 0\na:/b /e nfs rdma,port=20049 0 0\n"},
		"boot/grub/grub.cfg":                {"password root hunter2\nmenuentry 'A' --users b --id 'c' {\n linux /v token=hunter2 iommu=pt\n", "menuentry 'A' --id 'c'\n linux /v iommu=pt\n"},
		"proc/cmdline":                      {"netroot=iscsi:me:hunter2@a iommu=pt ds=https://a/hunter2", "iommu=pt\n"},
		"etc/rdma/opensm.conf":              {"m_key 0x2\nguid 0x3\n", "guid 0x3\n"},
		"etc/sysconfig/opensm":              {"OPTIONS=\"--smkey 2\"\nPRIORITY=3\n", "PRIORITY=3\n"},
		"etc/nhc/nhc.conf":                  {"* || export KEY=hunter2\n* || check_rdma_setup\n", "* || check_rdma_setup\n"},
		"etc/nccl.conf":                     {"NCCL_TOKEN=hunter2\nNCCL_IB_HCA==a # hunter2\n", "NCCL_IB_HCA==a #\n"},
		"etc/systemd/system/slurmd.service": {"[Service]\nEnvironment=KEY=hunter2\nLimitMEMLOCK=infinity\n", "[Service]\nLimitMEMLOCK=infinity\n"},
		"etc/a-file-that-no-rule-names":     {"hunter2", ""},
		"etc/nvme/discovery.conf":           {"# -t rdma\n-t rdma --dhchap-secret=hunter2", "-t rdma\n"},
		"etc/opensm/opensm.conf":            {"sm_key 0x2\nsm_priority 3\n", "sm_priority 3\n"},
		"etc/netplan/b.yaml":                {"match: {name: \"ens*\"}\nauth: {password: hunter2}\n", "match: {name: \"ens*\"}\n"},
		"proc/7/environ":                    {"TOKEN=hunter2\x00UCX_TLS=rc\x00", "UCX_TLS=rc\x00"},
		"etc/apt/sources.list":              {"deb https://example.org/hunter2 a main restricted\n", "deb  main restricted\n"},
		"etc/network/interfaces":            {"iface ib0 inet static\n  up curl -u me:hunter2 x\n", "iface ib0 inet static\n"},
	} {
		if kept, _ := allowedPart(name, []byte(c.content)); string(kept) != c.kept {
			t.Errorf("%s: %q", name, kept)
		}
	}
}

func TestFilesInMemoryReadLikeAFolder(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		files := fstest.MapFS{}
		for _, name := range rapid.SliceOf(rapid.StringMatching(`([ab]/){0,3}[xyab]`)).Draw(t, "names") {
			files[name] = &fstest.MapFile{Data: []byte(name)}
			if strings.ContainsAny(name[len(name)-1:], "ab") {
				files[name] = &fstest.MapFile{Mode: fs.ModeDir}
			}
		}
		indexed, plain := FromFiles(files), copyOf(files)
		name := "/" + rapid.StringMatching(`([ab]/){0,3}[xyab]?`).Draw(t, "asked")
		if indexed.Exists(name) != plain.Exists(name) || indexed.Text(name) != plain.Text(name) || !slices.Equal(indexed.List(name), plain.List(name)) {
			t.Fatalf("%v, want %v", indexed.List(name), plain.List(name))
		}
	})
}
