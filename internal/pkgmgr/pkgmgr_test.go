package pkgmgr

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/host"
	"rdma-setup/internal/seeded"
)

func TestSimulateTellsAddedFromUpgradedAndRemoved(t *testing.T) {
	view := host.FromListing(`
		$ apt-get: Remv old-stack [1.0]
		$ apt-get: Inst libc6 [2.36-9] (2.36-10 Debian:12/stable [amd64])
		$ apt-get: Inst perftest (4.5+0.17-1 Debian:12/stable [amd64]) []
		$ apt-get: Conf perftest (4.5+0.17-1 Debian:12/stable [amd64])`)
	got, err := apt{}.Simulate(t.Context(), view, []string{"perftest"})
	want := (Transaction{Added: []string{"perftest"}, Upgraded: []string{"libc6"}, Removed: []string{"old-stack"}})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestDpkgStatus(t *testing.T) {
	got := parseDpkgStatus("Package: a\nStatus: install ok installed\nVersion: 1\nDepends: b (>= 2), c:any | d\nConffiles:\n /etc/a 0123\n" +
		"Description: x\n Package: not-a-package\n\nPackage: gone\nStatus: deinstall ok config-files\nVersion: 1\n")
	want := Packages{
		"a":    {Version: "1", Needs: [][]string{{"b"}, {"c", "d"}}, Settings: []SettingsFile{{Path: "/etc/a"}}},
		"gone": {Version: "1", Leftover: true},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%+v", got)
	}
}

func TestRemovalBreaksNothingThatStays(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		name := rapid.Custom(func(t *rapid.T) string { return fmt.Sprint("p", rapid.IntRange(0, 7).Draw(t, "n")) })
		installed := Packages{}
		for n := range 8 {
			installed[fmt.Sprint("p", n)] = Package{Version: "1", Needs: rapid.SliceOfN(rapid.SliceOfN(name, 1, 2), 0, 2).Draw(t, "needs")}
		}
		candidates := rapid.SliceOf(name).Draw(t, "candidates")
		removable, needed := Removable(installed, candidates)
		stays := func(name string) bool { return !slices.Contains(removable, name) }
		for name, entry := range installed {
			if !stays(name) && !slices.Contains(candidates, name) {
				t.Fatalf("%s was not a candidate", name)
			}
			if stays(name) && slices.Contains(candidates, name) && (needed[name] == "" || !stays(needed[name])) {
				t.Fatalf("%s stays for no reason", name)
			}
			for _, alternatives := range entry.Needs {
				if stays(name) && !slices.ContainsFunc(alternatives, stays) {
					t.Fatalf("%s loses %v", name, alternatives)
				}
			}
		}
	})
}

func TestDnf5IsToldToDownloadInItsOwnWords(t *testing.T) {
	got := newDnf(host.FromListing("/usr/bin/dnf5:"), "dnf", "").Fetch([]string{"perftest"})
	if got != "dnf5 download --resolve --destdir=$PWD perftest" {
		t.Error(got)
	}
}

func TestAKernelsPackageCountsOnlyInItsOwnVersion(t *testing.T) {
	installed := Packages{"kernel-default-devel-6.4.0-150600.23.7.3.x86_64": {Version: "6.4.0-150600.23.7.3", Provides: []string{"kernel-default-devel"}}}
	for version, want := range map[string]bool{"6.4.0-150600.23.7": true, "6.4.0-150600.23.73": false, "6.4.0-150600.21": false} {
		if installed.Has("kernel-default-devel="+version) != want {
			t.Error(version)
		}
	}
}
