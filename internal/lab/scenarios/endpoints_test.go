//go:build lab

package scenarios

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"rdma-setup/internal/host/hosttest"
)

const (
	endpoints    = 100
	portsPerSSHD = 16 // all that one takes
)

// adapterListing is one healthy InfiniBand adapter of a constructed machine.
func adapterListing(number int) string {
	return strings.NewReplacer("CARD", fmt.Sprintf("/sys/bus/pci/devices/0000:%02x:00.%d", 1+number/8, number%8), "DEV", fmt.Sprint("/sys/class/infiniband/mlx5_", number), "#", fmt.Sprint(number)).Replace(`
CARD/vendor: 0x15b3
CARD/device: 0x1017
CARD/class: 0x020700
CARD/driver -> ../../drivers/mlx5_core
CARD/current_link_speed: 8.0 GT/s
CARD/max_link_speed: 8.0 GT/s
CARD/current_link_width: 16
CARD/max_link_width: 16
DEV/device -> CARD
DEV/node_type: 1: CA
DEV/node_guid: 0002:c903:0000:#
DEV/fw_ver: 16.35.2000
DEV/ports/1/link_layer: InfiniBand
DEV/ports/1/state: 4: ACTIVE
DEV/ports/1/phys_state: 5: LinkUp
DEV/ports/1/rate: 100 Gb/sec (4X EDR)
DEV/ports/1/sm_lid: 0x1
DEV/ports/1/gids/0: fe80::2:c903:0:1
/sys/class/infiniband_verbs/uverbs#/dev: 231:192
/dev/infiniband/uverbs#:
`)
}

const readySoftware = hosttest.Debian + `
/proc/sys/kernel/osrelease: 6.1.0-9
/proc/modules: ib_core 0
/proc/modules: ib_uverbs 0
/proc/modules: rdma_ucm 0
/proc/modules: ib_umad 0
/proc/modules: mlx5_core 0
/proc/modules: mlx5_ib 0
/lib/modules/6.1.0-9/modules.dep: kernel/mlx5_ib.ko:
/usr/bin/ibv_devinfo:
/usr/bin/ib_write_bw:
/etc/libibverbs.d/mlx5.driver:
/usr/lib64/libibverbs.so.1:
/usr/lib64/libibverbs/libmlx5-rdmav34.so:
`

var plantedFaults = map[int]string{
	17: "/sys/class/infiniband/mlx5_0/ports/1/state: 1: DOWN\n/sys/class/infiniband/mlx5_0/ports/1/phys_state: 2: Polling",
	42: "/sys/bus/pci/devices/0000:01:00.0/current_link_width: 4",
	88: "/sys/class/infiniband/mlx5_0/fw_ver: 16.27.1016",
}

// serveEndpoints starts real sshd on loopback. Each port leads into the folder of one constructed machine.
// It returns the environment in which clush knows them as node001 and so on.
func serveEndpoints(t testing.TB) []string {
	dir := t.TempDir()
	write := func(name, content string) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(dir+name), 0o700), os.WriteFile(dir+name, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if output, err := exec.Command("sh", "-ec",
		`mkdir -p /run/sshd; cd "$0"; mkdir tmp; for key in host login; do ssh-keygen -q -t ed25519 -N '' -f $key; done; echo "lab $(cat host.pub)" >known`, dir).CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	var client strings.Builder
	var ports []int
	var held []net.Listener
	for n := 1; n <= endpoints; n++ {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		ports, held = append(ports, listener.Addr().(*net.TCPAddr).Port), append(held, listener)
		machine := hosttest.New(t, readySoftware+adapterListing(0))
		machine.Add(plantedFaults[n])
		if err := os.Symlink(machine.Dir, fmt.Sprint(dir, "/", ports[n-1])); err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&client, "Host node%03d\nPort %d\n", n, ports[n-1])
	}
	for _, listener := range held {
		_ = listener.Close()
	}
	write("/ssh_config", client.String()+"Host *\nHostName 127.0.0.1\nHostKeyAlias lab\nStrictHostKeyChecking "+
		"yes\nUserKnownHostsFile "+dir+"/known\nIdentityFile "+dir+"/login\nKexAlgorithms curve25519-sha256\n")
	write("/clustershell/clush.conf", "[Main]\nfanout: 16\nconnect_timeout: 60\nssh_options: -F "+dir+"/ssh_config\n")
	for some := range slices.Chunk(ports, portsPerSSHD) {
		// HOME keeps the shell away from this user's own start-up files.
		args := []string{"-D", "-f", "/dev/null", "-h", dir + "/host", "-o", "ListenAddress=127.0.0.1", "-o", "PidFile=none", "-o",
			"StrictModes=no", "-o", "MaxStartups=100",
			"-o", "AuthorizedKeysFile=" + dir + "/login.pub", "-o", "SetEnv=HOME=" + dir + " TMPDIR=" + dir + "/tmp", "-o",
			"Subsystem=sftp /usr/lib/openssh/sftp-server",
			"-o", "ForceCommand=cd " + dir + `/${SSH_CONNECTION##* } && eval "$SSH_ORIGINAL_COMMAND"`}
		for _, port := range some {
			args = append(args, "-p", fmt.Sprint(port))
		}
		sshd := exec.Command("/usr/sbin/sshd", args...)
		if err := sshd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			_ = sshd.Process.Kill()
			_ = sshd.Wait()
		})
	}
	time.Sleep(2 * time.Second)
	return append(os.Environ(), "XDG_CONFIG_HOME="+dir)
}

func onEndpoints(env []string, args ...string) []byte {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = env
	output, _ := cmd.Output() // a fault makes it fail
	return output
}

func clusterDoctor(t testing.TB, env []string) {
	output := onEndpoints(env, program, "cluster", "doctor", "--nodes", "node[001-100]", "--root", ".", "--json")
	var result struct {
		Findings []struct{ Code, Severity, Nodes string }
	}
	var found []string
	err := json.Unmarshal(output, &result)
	for _, finding := range result.Findings {
		if finding.Severity != "info" {
			found = append(found, finding.Nodes+" "+finding.Code)
		}
	}
	want := []string{"node017 network.no-link", "node042 hw.pcie-downgraded", "node088 cluster.odd-firmware"}
	if err != nil || !slices.Equal(found, want) {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestClusterDoctorOnAHundredEndpoints(t *testing.T) { clusterDoctor(t, serveEndpoints(t)) }

// BenchmarkClusterDoctor compares with a bare clush of doctor, once the program has been copied.
func BenchmarkClusterDoctor(b *testing.B) {
	env := serveEndpoints(b)
	clusterDoctor(b, env)
	var ours, bare time.Duration
	for b.Loop() {
		ours += timed(func() { clusterDoctor(b, env) })
		bare += timed(func() {
			output := onEndpoints(env, "clush", "-n", "-w", "node[001-100]", program+" doctor --root . --json")
			if strings.Count(string(output), `"schema"`) != endpoints {
				b.Fatalf("%s", output)
			}
		})
	}
	b.ReportMetric(bare.Seconds()/float64(b.N), "clush-s")
	b.ReportMetric(float64(ours)/float64(bare), "times-clush")
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}
