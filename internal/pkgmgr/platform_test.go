package pkgmgr

import (
	"reflect"
	"strings"
	"testing"

	"rdma-setup/internal/host"
)

func TestTheManagerGoesByIDAndThenByIDLike(t *testing.T) {
	for release, want := range map[string]string{
		"ID=linuxmint;ID_LIKE=ubuntu debian;VERSION_ID=21": "apt ubuntu",
		"ID=debian":              "apt debian",
		"ID=centos;VERSION_ID=7": "yum el7",
		"ID=rhel;VERSION_ID=7.2": "yum el7.0",
		"ID=scientific;ID_LIKE=rhel centos fedora;VERSION_ID=7.9": "yum el7",
		"ID=rocky;ID_LIKE=rhel centos fedora;VERSION_ID=10.1":     "dnf el10",
		"ID=ol;ID_LIKE=fedora;VERSION_ID=8.10":                    "dnf el8",
		"ID=alinux;ID_LIKE=rhel;VERSION_ID=2.1903":                "yum el7",
		"ID=alinux;ID_LIKE=rhel;VERSION_ID=3":                     "dnf alibaba",
		"ID=amzn;ID_LIKE=centos rhel fedora;VERSION_ID=2":         "yum amazon",
		"ID=amzn;ID_LIKE=fedora;VERSION_ID=2023":                  "dnf amazon",
		"ID=opensuse-tumbleweed;ID_LIKE=opensuse suse":            "zypper suse",
		"ID=manjaro;ID_LIKE=arch":                                 "pacman arch",
		"ID='gentoo'":                                             "emerge gentoo",
	} {
		platform, err := PlatformOf(host.FromListing("/etc/os-release: " + strings.ReplaceAll(release, ";", "\n/etc/os-release: ")))
		if err != nil || platform.Manager+" "+platform.Names[0] != want {
			t.Errorf("%s: %+v, %v", release, platform, err)
		}
	}
	early, _ := PlatformOf(host.FromListing("/etc/os-release: ID=centos\n/etc/os-release: VERSION_ID=7\n/etc/redhat-release: CentOS " +
		"Linux release 7.3.1611 (Core)"))
	if _, err := PlatformOf(host.FromListing("/etc/os-release: ID=alpine")); err == nil || !early.Is("el7.0") {
		t.Error(early, err)
	}
}

func TestYumsTableIsRead(t *testing.T) {
	table := `Installing:
 infiniband-diags-with-a-long-name
                  x86_64   2.1.0-1.el7      base   229 k
Installing for dependencies:
 kernel-devel     x86_64   3.10.0-1160.el7  base    18 M
 rdma-core        x86_64   22.4-6.el7_9     base    51 k
     replacing  rdma.noarch 7.3_4.7_rc2-5.el7
Updating for dependencies:
 libnl3           x86_64   1:3.2.28-4.el7   base   278 k

Transaction Summary`
	got, err := dnf{program: "yum"}.Simulate(t.Context(), host.FromListing("! yum: "+strings.ReplaceAll(table, "\n", "\n! yum: ")),
		[]string{"x"})
	want := Transaction{[]string{"infiniband-diags-with-a-long-name", "kernel-devel-3.10.0-1160.el7.x86_64", "rdma-core"},
		[]string{"libnl3"}, []string{"rdma"}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, %v", got, err)
	}
}
