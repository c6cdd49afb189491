package tour

import (
	"cmp"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

const (
	// ipoib is the interface that the InfiniBand node gains with its modules.
	ipoib = `/sys/bus/pci/devices/0000:3b:00.0/net/ib0/dev_port: 0
/sys/class/net/ib0/type: 32
/sys/class/net/ib0/flags: 0x1003
/sys/class/net/ib0/mtu: 2044
/sys/class/net/ib0/mode: datagram
/run/systemd/netif/state:`
)

// Simulation is a made-up machine that answers to the steps' changes.
type Simulation struct {
	listing string
	// neighbour is on the same switch, so its port becomes active with this one's. It may be nil.
	neighbour *Simulation
}

// Simulate starts from a listing.
func Simulate(listing string) *Simulation { return &Simulation{listing: listing} }

// View is the machine as it is now.
func (s *Simulation) View() *host.View { return host.FromListing(s.listing) }

// set replaces the line that starts with some words, or adds one.
func (s *Simulation) set(start, rest string) {
	lines := slices.DeleteFunc(strings.Split(s.listing, "\n"), func(line string) bool { return strings.HasPrefix(line, start) })
	s.listing = strings.Join(append(lines, start+rest), "\n")
}

// Pretend makes a step's changes as far as later steps can see them, and says what has happened, in order.
func (s *Simulation) Pretend(name string, actions []change.Action, answers step.Answers) (after *host.View, news []string) {
	for _, action := range actions {
		if action.Kind == change.WriteFile {
			s.set(action.Path+": ", strings.ReplaceAll(strings.TrimSuffix(action.Content, "\n"), "\n", "\n"+action.Path+": "))
		}
		for _, name := range action.Packages {
			s.listing += strings.ReplaceAll("\n\nPackage: "+name+"\nStatus: install ok installed\nVersion: 1", "\n", "\n/var/lib/dpkg/status: ")
		}
	}
	if slices.ContainsFunc(actions, func(a change.Action) bool { return a.Kind == change.Compile }) && name == "kernel" {
		news = s.bootNewKernel()
	}
	isInfiniBand := s.View().Text(s.port()+"link_layer") == "InfiniBand"
	_, found, _ := strings.Cut(step.First(answers["network.links"]), "=")
	switch address := cmp.Or(step.First(answers["network.address"]), found); {
	case name == "kernel" && isInfiniBand && slices.Contains(answers["kernel.features"], "ipoib"):
		s.listing += "\n" + ipoib
		news = append(news, "the modules are loaded, and the interface ib0 is there")
	case name == "network" && isInfiniBand && address != "":
		s.set("@ ib0 ", address)
		news = append(news, "ib0 has its address")
	case name == "subnet":
		s.activate()
		if s.neighbour != nil {
			s.neighbour.activate()
		}
		news = append(news, "the port has gone from INIT to ACTIVE")
	}
	return s.View(), news
}

// port is the folder of the machine's first port.
func (s *Simulation) port() string {
	return "/sys/class/infiniband/" + step.First(s.View().List("/sys/class/infiniband")) + "/ports/1/"
}

// bootNewKernel stands in for the build, the install and the reboot of the blade.
func (s *Simulation) bootNewKernel() (news []string) {
	old := s.View().KernelRelease()
	s.listing += "\n" + assets.Text("sample/blade-rebooted.txt")
	s.set("/proc/sys/kernel/osrelease: ", "6.1.170-rdma")
	return []string{
		"the new kernel is built, and installed beside " + old + ". The next boot tries it once; if it fails, the old one comes back",
		"the machine has rebooted. You would now run rdma-setup again, which continues from here",
	}
}

func (s *Simulation) activate() {
	s.set(s.port()+"state: ", "4: ACTIVE")
	s.listing = strings.Replace(s.listing, "! sminfo: ", "Before: ", 1)
	s.set("$ sminfo: ", "sminfo: sm lid 1 sm guid 0x2005eef10000001, activity count 1 priority 8 state 3 SMINFO_MASTER")
}
