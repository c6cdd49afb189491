package pkgmgr

import (
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/host"
)

func TestFinishingUnpacksAgainWhatAPowerCutHasDamaged(t *testing.T) {
	const status, update = "\n/var/lib/dpkg/status: ", "\n/var/lib/dpkg/updates/0000: "
	stanza := func(file, state string) string { return file + "Package: lib" + file + "Status: " + state }
	whole := []string{"", "tool"}
	damaged := []string{"", "--reinstall lib", "tool"}
	for listing, want := range map[string][]string{
		stanza(status, "install ok unpacked"):                                                      whole,
		stanza(status, "install reinstreq unpacked"):                                               damaged,
		stanza(update, "install reinstreq half-installed"):                                         damaged,
		stanza(status, "purge reinstreq half-installed"):                                           whole,
		stanza(status, "install reinstreq half-installed") + stanza(update, "install ok unpacked"): whole,
	} {
		var installs []string
		for _, command := range (apt{}).Finish(host.FromListing(listing), []string{"tool"})[1:] {
			asked := strings.Join(command.Args[slices.Index(command.Args, "--")+1:], " ")
			if slices.Contains(command.Args, "--reinstall") {
				asked = "--reinstall " + asked
			}
			installs = append(installs, asked)
		}
		if !slices.Equal(installs, want) {
			t.Errorf("%s\ngives %q, not %q", listing, installs, want)
		}
	}
}
