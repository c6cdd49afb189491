package pkgmgr_test

import (
	"fmt"
	"strings"
	"testing"

	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
)

func TestOfflinePackagesCountAsCheckedOnlyByAGoodSignature(t *testing.T) {
	const rpm = "/etc/os-release: ID=fedora;/usr/bin/dnf:;/mnt/tool-1-1.x86_64.rpm:;$ rpm --checksig: /mnt/tool-1-1.x86_64.rpm: "
	for listing, isChecked := range map[string]bool{
		"/etc/os-release: ID=debian;/mnt/tool_1_amd64.deb:":                                    false,
		"/etc/os-release: ID=debian;/mnt/Packages:":                                            false,
		"/etc/os-release: ID=debian;/mnt/dists/a/main/binary-amd64/x:;/mnt/dists/a/InRelease:": true,
		rpm + "digests signatures OK":                                                          true,
		rpm + "rsa sha1 (md5) pgp md5 OK":                                                      true,
		rpm + "digests OK":                                                                     false,
		rpm + "digests SIGNATURES NOT OK":                                                      false,
		"/etc/os-release: ID=arch;/mnt/a-1-1-any.pkg.tar.zst:":                                 false,
		"/etc/os-release: ID=arch;/mnt/a-1-1-any.pkg.tar.zst:;/mnt/a-1-1-any.pkg.tar.zst.sig:": true,
	} {
		view := host.FromListing(strings.ReplaceAll(listing, ";", "\n"))
		manager, err := pkgmgr.From(view, "/mnt")
		if err != nil {
			t.Fatal(err)
		}
		unchecked := manager.Unchecked(t.Context(), view, []string{"tool"})
		if (len(unchecked) == 0) != isChecked || isChecked && strings.Contains(fmt.Sprint(manager.Settings()), "trusted") {
			t.Errorf("%s: %v, %v", listing, unchecked, manager.Settings())
		}
	}
}
