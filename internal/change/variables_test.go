package change

import (
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"

	"rdma-setup/internal/host"
	"rdma-setup/internal/seeded"
)

func TestAVariableIsSetWithoutHarmToTheRest(t *testing.T) {
	for _, c := range []struct{ name, before, after string }{
		{"mtu_ib0", "mtu_ib0=\"1\n2\" # mine\nx=1\n", "mtu_ib0=\"new\" # mine\nx=1\n"},
		{"mtu_ib0", "a=1; mtu_ib0=2 b=3\n", "a=1; mtu_ib0=\"new\" b=3\n"},
		{"mtu_ib0", "note='\nmtu_ib0=2\n'\n", "note='\nmtu_ib0=2\n'\nmtu_ib0=\"new\"\n"},
		{"config_ib0", "", "config_ib0=\"new\"" + ownLine + "\n"},
		{"config_ib0", "config_ib0=\"old\"" + ownLine + "\n", "config_ib0=\"new\"" + ownLine + "\n"},
		{"config_ib0", "config_ib0=dhcp\n", "config_ib0=dhcp\nconfig_ib0=\"${config_ib0} new\"" + ownLine + "\n"},
		{"config_ib0", "config_ib0=\"a\nb\"\n", "config_ib0=\"a\nb\"\nconfig_ib0=\"${config_ib0}\nnew\"" + ownLine + "\n"},
	} {
		if got, err := withVariable(c.before, c.name, "new"); got != c.after || err != nil {
			t.Errorf("%q became %q, %v", c.before, got, err)
		}
	}
}

func TestABrokenShellFileIsLeftAlone(t *testing.T) {
	_, err := SetVariables(host.FromListing(`/etc/conf.d/net: config_eth0="dhcp`), "", "/etc/conf.d/net", [2]string{"mtu_ib0", "1"})
	if err == nil || !strings.Contains(err.Error(), "/etc/conf.d/net is not valid shell; mend it first: line 1") {
		t.Error(err)
	}
}

func TestSettingAVariableKeepsTheFileValidAndTwiceIsOnce(t *testing.T) {
	name := rapid.SampledFrom([]string{"config_ib0", "routes_ib0", "mtu_ib0"})
	value := rapid.SampledFrom([]string{"x", "''", "\"a\nb\"", "'\nmtu_ib0=1\n'", "a\\\nb", "( a\n b )", "\"$x\" # why"})
	seeded.Check(t, 200, func(t *rapid.T) {
		script := ""
		for range rapid.IntRange(0, 5).Draw(t, "lines") {
			script += name.Draw(t, "name") + "=" + value.Draw(t, "value") + "\n"
		}
		target := name.Draw(t, "target")
		once, _ := withVariable(script, target, "new")
		twice, _ := withVariable(once, target, "new")
		if _, err := syntax.NewParser().Parse(strings.NewReader(once), ""); err != nil || once != twice || !strings.Contains(once, "new\"") {
			t.Fatalf("%v:\n%s\n%s", err, once, twice)
		}
	})
}
