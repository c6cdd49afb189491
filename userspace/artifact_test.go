package userspace

import (
	"strings"
	"testing"

	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/pkgmgr"
)

func TestABuildIsNeverInstalledOverAnotherOrInTheWrongFormat(t *testing.T) {
	const built = "/built/rdma-setup-perftest-0123ab"
	for _, c := range []struct{ ending, listing, want string }{
		{".tar.gz", manifestDir + "/perftest-ffffff:", "another build of perftest"},
		{".rpm", "", "cannot install"},
	} {
		view := host.FromListing(hosttest.Debian + built + c.ending + ":\n" + c.listing)
		platform, err := pkgmgr.PlatformOf(view)
		if err != nil {
			t.Fatal(err)
		}
		actions, err := Artifact(built+c.ending).PlanInstall(t.Context(), view, platform)
		if len(actions) > 0 || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}
