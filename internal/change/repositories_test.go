package change_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host/hosttest"
)

func TestAMissingRepositoryIsSwitchedOnAsARiskOrNamedWithItsCure(t *testing.T) {
	const (
		rhel   = "/etc/os-release: ID=rhel\n/etc/os-release: VERSION_ID=9.4\n"
		sles   = "/etc/os-release: ID=sles\n/etc/os-release: VERSION_ID=15.5\n"
		ubuntu = "/etc/os-release: ID=ubuntu\n/etc/os-release: VERSION_ID=24.04\n"
	)
	file := func(name string, lines ...string) string {
		return name + ": " + strings.Join(lines, "\n"+name+": ") + "\n"
	}
	for _, c := range []struct{ listing, name, offered, want string }{
		{rhel + file("/etc/yum.repos.d/a.repo", "[crb-debug]", "enabled=0", "[crb]", "name=x", "enabled = 0", "[crb-source]", "enabled=0"),
			"dwarves", "", "[crb-debug]\nenabled=0\n[crb]\nname=x\nenabled=1\n[crb-source]\nenabled=0"},
		{rhel + "/usr/sbin/subscription-manager:\n" + file("/etc/yum.repos.d/redhat.repo", "[codeready-builder-for-rhel-9-x86_64-rpms]", "enabled = 0"),
			"dwarves", "", "subscription-manager repos --enable codeready-builder-for-rhel-9-x86_64-rpms"},
		{rhel, "dkms", "epel-release.noarch 9-7.el9 extras", "epel-release"},
		{rhel, "dkms", "", `userspace.repository-missing: Run "dnf install https://dl.fedoraproject.org/pub/epel/epel-release-latest-9.`},
		{rhel + file("/etc/yum.repos.d/epel.repo", "[epel]", "name=x"), "dkms", "", "the package manager does not offer dkms"},
		{sles + "/usr/sbin/SUSEConnect:", "dkms", "", "SUSEConnect --product PackageHub/15.5/"},
		{ubuntu + file("/etc/apt/sources.list.d/ubuntu.sources", "Components: main restricted"), "opensm", "", "Components: main restricted universe"},
	} {
		m := hosttest.New(t, c.listing)
		m.On("rpm --query", hosttest.Prints(""))
		m.On("dnf --cacheonly list", hosttest.Prints(c.offered))
		m.On("dnf --assumeno install", func(args []string) (string, error) {
			if args[len(args)-1] == "epel-release" {
				return "Transaction Summary", nil
			}
			return hosttest.Fails("No match for argument: " + c.name)(args)
		})
		m.On("zypper", hosttest.Fails("<message>No provider of &apos;dkms&apos; found.</message>"))
		m.On("apt-get --simulate", hosttest.Fails("E: Unable to locate package opensm"))
		actions, err := change.Supply{Refresh: change.Refresh{Done: true}}.Ensure(t.Context(), m.View, []string{c.name})
		got := fmt.Sprint(err)
		if finding, ok := errors.AsType[*check.Finding](err); ok {
			got = finding.Code + ": " + finding.Fix
		} else if err == nil {
			got = fmt.Sprint(actions[0].Commands(), actions[0].Content)
			if len(actions) != 2 || !actions[0].Carries(change.RiskEnableRepository) || !actions[1].Replan {
				t.Errorf("%+v", actions)
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("want %q, got %q", c.want, got)
		}
	}
}
