//go:build lab

package scenarios

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/lab"
)

// manyAdapters constructs a machine that lspci can read too. Past the sixteenth, its adapters are virtual functions.
func manyAdapters(b *testing.B, count int) string {
	machine := hosttest.New(b, readySoftware)
	for n := range count {
		machine.Add(adapterListing(n))
	}
	config := make([]byte, 256)
	copy(config, []byte{0xb3, 0x15, 0x17, 0x10, 0, 0, 0, 0, 0, 0, 0x07, 0x02})
	for n, card := range machine.Glob("/sys/bus/pci/devices/*") {
		machine.Add(fmt.Sprintf("%s/modalias: pci:v000015B3d00001017sv000015B3sd00000007bc02sc07i00\n%[1]s/irq: 0\n%[1]s/resource:", card))
		if n >= 16 {
			machine.Add(card + "/physfn -> ../0000:01:00.0")
		}
		if err := machine.WriteFile(card+"/config", config, 0o644); err != nil {
			b.Fatal(err)
		}
	}
	return machine.Dir
}

// measure gives a program's time, and its peak memory in MB. Its output must name the adapters, or say that all is well.
func measure(b *testing.B, args ...string) (time.Duration, float64) {
	cmd := exec.Command(args[0], args[1:]...)
	var output []byte
	took := timed(func() { output, _ = cmd.Output() })
	if !bytes.Contains(output, []byte("ConnectX-5")) && !bytes.Contains(output, []byte("No fault")) {
		b.Fatalf("%v: %s", args, output)
	}
	return took, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}

func median(times []time.Duration) float64 {
	return float64(slices.Sorted(slices.Values(times))[len(times)/2]) / float64(time.Millisecond)
}

// BenchmarkLooking takes turns between the programs, so that they meet the same load.
func BenchmarkLooking(b *testing.B) {
	few, many := manyAdapters(b, 16), manyAdapters(b, 160)
	commands := map[string][]string{
		"lspci":  {"lspci", "-nnk", "-O", "sysfs.path=" + few + "/sys/bus/pci"},
		"detect": {program, "detect", "--root", few}, "detect160": {program, "detect", "--root", many},
		"doctor": {program, "doctor", "--root", few}, "doctor160": {program, "doctor", "--root", many},
	}
	times := map[string][]time.Duration{}
	for b.Loop() {
		for name, args := range commands {
			took, megabytes := measure(b, args...)
			times[name] = append(times[name], took)
			if name == "doctor" {
				defer b.ReportMetric(megabytes, "doctor-MB")
			}
		}
	}
	b.ReportMetric(median(times["lspci"]), "lspci-ms")
	for _, name := range []string{"detect", "doctor"} {
		b.ReportMetric(median(times[name])/median(times["lspci"]), name+"/lspci")
		b.ReportMetric(median(times[name+"160"])/median(times[name]), name+"-160/16")
	}
}

// BenchmarkLiveDetect shows both programs the constructed bus in place of the real one, in a mount namespace of its own.
func BenchmarkLiveDetect(b *testing.B) {
	machine := manyAdapters(b, 16)
	runtime.LockOSThread() // for good: the thread ends with the benchmark, and its namespace with it
	err := syscall.Unshare(syscall.CLONE_NEWNS)
	if err == nil {
		err = syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")
	}
	if err == nil {
		err = syscall.Mount(filepath.Join(machine, "sys"), "/sys", "", syscall.MS_BIND, "")
	}
	if err != nil {
		b.Skip("this needs root: ", err)
	}
	var ours, lspci []time.Duration
	for b.Loop() {
		detect, _ := measure(b, program, "detect")
		listing, _ := measure(b, "lspci", "-nnk")
		ours, lspci = append(ours, detect), append(lspci, listing)
	}
	b.ReportMetric(median(ours)/median(lspci), "detect/lspci")
}

// BenchmarkFirstFrame times the wizard from its start until its name is on a terminal that answers no query.
func BenchmarkFirstFrame(b *testing.B) {
	machine := manyAdapters(b, 16)
	var times []time.Duration
	for b.Loop() {
		cmd := exec.Command(program, "--root", machine)
		cmd.Env = append(os.Environ(), "TERM=xterm-256color")
		start := time.Now()
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
		for shown, buffer := "", make([]byte, 4096); err == nil && !strings.Contains(shown, "rdma-setup"); {
			var n int
			n, err = terminal.Read(buffer)
			shown += string(buffer[:n])
		}
		times = append(times, time.Since(start))
		if errors.Join(err, cmd.Process.Kill(), terminal.Close()) != nil {
			b.Fatal(err)
		}
		_ = cmd.Wait()
	}
	b.ReportMetric(median(times), "first-frame-ms")
}

// BenchmarkWatching gives the share of a core that the dashboard takes for 16 ports, its start included.
func BenchmarkWatching(b *testing.B) {
	const duration = 30 * time.Second
	machine := hosttest.New(b, hosttest.Server(slices.Repeat([]hosttest.Card{hosttest.NDR}, 16)...))
	for _, port := range machine.Glob("/sys/class/infiniband/*/ports/1") {
		for _, name := range []string{"port_xmit_data", "port_rcv_data", "symbol_error", "link_downed", "port_rcv_errors", "port_xmit_wait"} {
			machine.Add(port + "/counters/" + name + ": 7")
		}
	}
	cmd := exec.Command(program, "watch", "--root", machine.Dir)
	cmd.Env = append(os.Environ(), "TERM=xterm-256color")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	if err != nil {
		b.Fatal(err)
	}
	defer terminal.Close()
	time.AfterFunc(duration, func() { _, _ = terminal.WriteString("q") })
	shown, _ := io.ReadAll(terminal)
	if err := cmd.Wait(); err != nil || !bytes.Contains(shown, []byte("16 of 16")) {
		b.Fatalf("%v: %s", err, shown)
	}
	b.ReportMetric(100*float64(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())/float64(duration), "%core")
}

// expertScript brings two nodes to the same lasting state with the bare commands, side by side, and ends at the first reading.
// The expert knows the cables.
const expertScript = `cat >/tmp/node.sh <<'END'
modprobe -a ib_core ib_uverbs rdma_ucm rdma_rxe; printf 'ib_uverbs\nrdma_ucm\nrdma_rxe\n' >/etc/modules-load.d/rdma.conf
apt-get update; ` + aptInstall + `rdma-core ibverbs-providers ibverbs-utils rdmacm-utils perftest qperf
echo '* - memlock unlimited' >/etc/security/limits.d/rdma.conf
printf '[Match]\nName=ens7\n[Network]\nAddress=192.168.100.%s/24\n' $1 >/etc/systemd/network/50-rail.network; networkctl reload
printf '[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/usr/bin/rdma link add rxe0 type rxe netdev ens7\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/rxe.service
systemctl enable --now rxe
END
ssh node2 'cat >/tmp/node.sh; sh -e /tmp/node.sh 2' </tmp/node.sh & sh -e /tmp/node.sh 1; wait
test="stdbuf -oL ib_write_bw -d rxe0 -F -x 1 --report_gbits --run_infinitely -D 1"
ssh node2 $test | { grep -qm1 Waiting; $test 192.168.100.2; }`

// BenchmarkBareToMeasured gives each side two fresh guests, and the machine to itself.
func BenchmarkBareToMeasured(b *testing.B) {
	untilReading := func(script string) (took time.Duration) {
		machines, err := lab.Start(b.Context(), lab.Options{Guests: 2, Rails: 1, Program: program}, func(string, float64, string) {})
		if err != nil {
			b.Fatal(err)
		}
		defer machines.Close()
		ctx, stop := context.WithCancel(b.Context())
		defer stop()
		guest, reading := machines.Guests[0], regexp.MustCompile(`^ +(65536 +\d+ |[\d.]+ Gb/s$)`)
		for _, each := range machines.Guests {
			_, _ = each.Run(ctx, "systemctl", "is-system-running", "--wait")
		}
		start := time.Now()
		output, _ := guest.Stream(ctx, nil, func(line string) {
			if took == 0 && reading.MatchString(line) {
				took = time.Since(start)
				stop()
			}
		}, "sh", "-ec", script)
		if took == 0 {
			b.Fatal(output)
		}
		return took
	}
	var ours, expert time.Duration
	for b.Loop() {
		expert += untilReading(expertScript)
		ours += untilReading(`{ echo node2; yes ''; } | rdma-setup --plain`)
	}
	b.ReportMetric(expert.Seconds()/float64(b.N), "script-s")
	b.ReportMetric(float64(ours)/float64(expert), "wizard/script")
}
