package steps

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"rdma-setup/internal/system/host/hosttest"
	"rdma-setup/internal/system/workshop"
)

const elasticAdapter = `
	/sys/bus/pci/devices/0000:00:06.0/vendor: 0x1ded
	/sys/bus/pci/devices/0000:00:06.0/device: 0x107f
	/sys/bus/pci/devices/0000:00:06.0/class: 0x020000
	`

func alibabaInstance(t *testing.T) *hosttest.Machine {
	m := sampleNode(t)
	m.Delete("/sys")
	m.Add("/sys/class/dmi/id/sys_vendor: Alibaba Cloud")
	return m
}

// attacher attaches the interface while the guidance is on screen.
type attacher struct {
	user
	attach func()
}

func (a *attacher) Ask(ctx context.Context, screen Screen) ([]string, error) {
	if strings.Contains(strings.Join(screen.Commands, "\n"), "AttachNetworkInterface") {
		a.attach()
	}
	return a.user.Ask(ctx, screen)
}

func TestAnInstanceWithoutAnInterfaceIsGuidedAndLookedAtAgain(t *testing.T) {
	m := alibabaInstance(t)
	if outcome := mustWalk(t, Setup{View: m.View}); codeOf(outcome.Failure) != "hw.cloud-no-rdma" || len(outcome.Answers) != 0 {
		t.Errorf("%+v", outcome)
	}
	front := &attacher{attach: func() { m.Add(elasticAdapter) }}
	if outcome := mustWalk(t, Setup{View: m.View, Only: []string{"hardware"}, Attended: true, Front: front}); outcome.Failure != nil || !front.saw("Elastic RDMA Adapter") {
		t.Errorf("%+v", outcome)
	}
}

func TestTheInstallerRunsOnlyFromAGoodDownload(t *testing.T) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := errors.Join(writer.WriteHeader(&tar.Header{Name: "erdma_installer/install.sh", Mode: 0o755}), writer.Close()); err != nil {
		t.Fatal(err)
	}
	good := archive.Bytes()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/good.tar":
			_, _ = w.Write(good)
		case "/corrupt.tar":
			_, _ = w.Write(bytes.ToUpper(good))
		case "/truncated.tar":
			w.Header().Set("Content-Length", strconv.Itoa(len(good)))
			_, _ = w.Write(good[:100])
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()

	for name, want := range map[string]string{"good": "modules are in it", "corrupt": "its SHA-256 is", "truncated": "cut off", "missing": "404"} {
		t.Run(name, func(t *testing.T) {
			m, front := alibabaInstance(t), &user{}
			m.Add(elasticAdapter)
			repository := map[string][]string{}
			for name := range strings.FieldsSeq("dkms openssl gcc make xz-utils linux-headers-6.1.0-50-amd64 linux-headers-amd64 debhelper autotools-dev libnl-3-dev libnl-route-3-dev cmake") {
				repository[name] = nil
			}
			m.Apt(repository)
			for _, program := range []string{"rm -rf", "install -d", "tar --extract"} {
				m.On(program, hosttest.Prints(""))
			}
			m.On("touch", func(args []string) (string, error) { return "", m.WriteFile(args[1], nil, 0o644) })
			m.On("./install.sh --batch", func([]string) (string, error) {
				return "", m.WriteFile(modulesDep, []byte(m.Text(modulesDep)+"\nupdates/dkms/erdma.ko:"), 0o644)
			})
			installer := fmt.Sprintf("%s/%s.tar#sha256=%x", server.URL, name, sha256.Sum256(good))
			outcome := walkOn(t, m, Setup{Only: []string{"kernel"}, Front: front, Answers: Answers{keyRoute: {routeInstaller}, keyInstaller: {installer}}})
			isGood := name == "good"
			if !front.saw(want) || isGood != (outcome.Failure == nil) || isGood != ran(m, "install.sh") || isGood != ran(m, "tar ") || isGood != ran(m, "apt-get install") {
				t.Errorf("%v, %v", outcome.Failure, m.Ran)
			}
			if left := m.Files(workshop.DefaultBase()); !isGood && len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestAnInstancesOwnDriverIsKeptAndItsPortBroughtUp(t *testing.T) {
	m, front := alibabaInstance(t), &user{}
	const port = "/sys/class/infiniband/erdma_0/ports/1/"
	m.Add(elasticAdapter + modulesDep + `: updates/dkms/erdma.ko:
		` + modulesDep + `: kernel/rdma_ucm.ko:
		/usr/bin/eadm:
		/sys/module/erdma/parameters/compat_mode: Y
		/sys/class/infiniband/erdma_0/device -> /sys/bus/pci/devices/0000:00:06.0
		/sys/class/infiniband/erdma_0/node_type: 4: RNIC
		/sys/class/net/eth1/address: 00:16:3e:0a:0b:0c
		/sys/class/net/eth1/flags: 0x1002
		` + port + "state: 1: DOWN\n" + port + "link_layer: Ethernet\n" + port + "gids/0: 0016:3e0a:0b0c:0000:0000:0000:0000:0000")
	m.On("eadm ver", hosttest.Prints("Query kernel driver version: 0.2.37"))
	m.On("ibv_devinfo", hosttest.Prints("hca_id: erdma_0\n\ttransport: iWARP (1)\n\t\tstate: PORT_ACTIVE (4)"))
	m.On("ip link set dev eth1 up", func([]string) (string, error) {
		m.Add(port + "state: 4: ACTIVE")
		m.Add("/sys/class/net/eth1/flags: 0x1003")
		return "", nil
	})
	m.Add("/run/systemd/netif/state:")
	m.On("sleep", hosttest.Prints(""))
	m.On("networkctl reload", func([]string) (string, error) {
		if strings.Contains(m.Text("/etc/systemd/network/50-rdma-setup-eth1.network"), "DHCP=ipv4") {
			m.Add("/proc/net/route: eth1 000200C0 00000000 0001 0 0 0 00FFFFFF")
		}
		return "", nil
	})
	m.On("nft", hosttest.Missing)
	outcome := walkOn(t, m, Setup{Only: []string{"kernel", "network"}, Front: front})
	if outcome.Failure != nil || !front.saw("Alibaba's 0.2.37") || !front.saw("compatible") || !front.saw("state PORT_ACTIVE") || ran(m, "dkms") {
		t.Errorf("%v, %v", outcome.Failure, m.Ran)
	}
}
