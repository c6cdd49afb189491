//go:build lab

package scenarios

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// fetchUpstream takes the three projects' own release tarballs from Debian 13's source archive, which keeps them unchanged.
const fetchUpstream = `mkdir -p etc/apt/apt.conf.d etc/apt/preferences.d var/lib/apt/lists/partial var/cache/apt/archives/partial
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >etc/apt/sources.list
echo "Dir \"$PWD\"; APT::Sandbox::User \"root\";" >apt.conf
export APT_CONFIG=$PWD/apt.conf
apt-get update; apt-get source --download-only --tar-only rdma-core perftest opensm`

// upstream gives NAME=TARBALL.
func upstream(t *testing.T, name string) string {
	t.Helper()
	dir := filepath.Join(buildsDir, "upstream")
	pattern := filepath.Join(dir, name+"_*.orig.tar.gz")
	if found, _ := filepath.Glob(pattern); len(found) == 0 {
		fetch := exec.Command("sh", "-ec", `mkdir -p "$0"; cd "$0"; `+fetchUpstream, dir)
		if output, err := fetch.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	found, _ := filepath.Glob(pattern)
	return name + "=" + found[0]
}

type artifact struct {
	Path      string
	SourceRPM string `json:"source_rpm"`
}

func userspaceBuild(t *testing.T, args ...string) []artifact {
	t.Helper()
	var result struct{ Builds []artifact }
	buildOnHost(t, &result, append([]string{"userspace", "build"}, args...))
	return result.Builds
}

// TestSourceBuilds installs rdma-core and perftest as plain files and opensm as a deb, all built on this machine.
func TestSourceBuilds(t *testing.T) {
	artifacts := userspaceBuild(t, upstream(t, "perftest"), upstream(t, "rdma-core"))
	artifacts = append(artifacts, userspaceBuild(t, "--format", "deb", "--debug", upstream(t, "opensm"))...)
	nodes := boot(t, 2)
	node1, node2 := nodes[0], nodes[1]
	peerReady := node2.inBackground(applySoftRoCE)
	var files []string
	for _, built := range artifacts {
		files = append(files, "/root/"+filepath.Base(built.Path))
		if err := node1.Copy(t.Context(), built.Path, files[len(files)-1]); err != nil {
			t.Fatal(err)
		}
	}
	list, _ := json.Marshal(files)
	node1.sh(`printf 'hardware.software = "rxe"\nbenchmark.peer = "node2"\nuserspace.packages = []\nuserspace.system_wide = "yes"\nuserspace.built = %s\n' '` + string(list) + `' >/root/answers.toml`)
	before := node1.inventory()

	peerReady()
	wantTraffic(t, node1.json("apply --yes --answers /root/answers.toml"))
	node1.sh("! dpkg -s libibverbs1 && test ! -e /usr/bin/ib_write_bw")
	t.Log(node1.sh(`ldd /opt/rdma-setup/bin/ib_write_bw | grep /opt/rdma-setup/lib/libibverbs; grep ibv_devinfo /opt/rdma-setup/manifests/rdma-core-*
		dpkg -S /opt/rdma-setup/sbin/opensm; /opt/rdma-setup/sbin/opensm --version | grep OpenSM; grep 'rping *connects' /tmp/progress`))
	if plan := node1.json("plan"); len(plan.Actions) != 0 {
		t.Errorf("still planned: %+v", plan)
	}
	node1.sh("rdma-setup undo --yes; ! ldconfig -p | grep /opt")
	node1.wantInventory(before)
}

func TestSourceRPM(t *testing.T) {
	built := userspaceBuild(t, "--format", "rpm", upstream(t, "perftest"))[0]
	for file, want := range map[string]string{built.SourceRPM: "source.tar.gz", built.Path: "/opt/rdma-setup/bin/ib_write_bw"} {
		listing, err := exec.Command("rpm", "--query", "--list", "--package", file).Output()
		if err != nil || !strings.Contains(string(listing), want) {
			t.Errorf("%s: %v: %s", file, err, listing)
		}
	}
}

// TestOpenMPIOffline installs from a folder of packages, since the guest's repository has been taken away.
func TestOpenMPIOffline(t *testing.T) {
	node1 := boot(t, 1, "openmpi-bin")[0]
	node1.sh(`echo 'deb http://127.0.0.1:9/debian bookworm main' >/etc/apt/sources.list; mkdir /root/debs; ln -s /srv/packages/*.deb /root/debs
		printf '[Service]\nExecStart=/bin/sleep infinity\n' >/usr/lib/systemd/system/slurmd.service`)
	wizard := node1.wizardAlone("rdma-setup")
	wizard.await("no RDMA adapter(?s).*quit")
	wizard.choose("Set up Soft-RoCE")
	wizard.pick("Install rdma-core", "Options")
	wizard.enterUntil("Which tools(?s).*quit")
	wizard.moveTo("Open MPI")
	wizard.enter("Space")
	wizard.enterUntil("repositories do not answer(?s).*quit")
	wizard.choose("Use a folder")
	wizard.await("Which folder")
	wizard.enter("/root/debs")
	wizard.pick("risk, called unsigned-packages", "Yes")
	wizard.enterUntil("enter finish")

	ranks := node1.sh(`su - admin -c 'mpirun --oversubscribe -n 2 printenv OMPI_COMM_WORLD_RANK' | sort | xargs`)
	if ranks != "0 1" {
		t.Errorf("the ranks said: %s", ranks)
	}
	node1.sh("systemctl start slurmd; grep 'locked memory *unlimited' /proc/$(systemctl show -P MainPID slurmd)/limits")
}
