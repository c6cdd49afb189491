package fabric

import (
	"cmp"
	"context"
	"encoding/binary"
	"net"
	"slices"
	"strings"
	"sync"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
)

// This file holds the machine's IPoIB interfaces against what its own settings want of them.
// Where nothing wants one, it stays quiet: a node that uses verbs alone is healthy with ib0 down.

const (
	codeNoInterface = "network.interface-missing"
	codeDown        = "network.interface-down"
	codeRefused     = "network.mode-refused"
	codeNoPartition = "subnet.no-partition"
)

// IntentChecks walk down from each wanted interface to the first thing that it lacks.
func IntentChecks(s *hw.Survey) []check.Check {
	profiles := sync.OnceValue(func() []Profile { return IPoIBProfiles(s.View) })
	return []check.Check{{
		Code: codeNoPartition, Severity: check.Fail, Hides: []string{codeDown},
		Why:  "A port carries traffic only in the partitions whose keys it has been given. IPoIB has no carrier in any other.",
		Look: onPorts(s, func(_ context.Context, found *check.Collector, port hw.Port) { findMissingKey(found, s, port) }),
	}, {
		Code: codeNoInterface, Severity: check.Fail,
		Why: "A network service passes over settings for an interface that is not there.",
		Look: func(_ context.Context, found *check.Collector) {
			if len(s.Devices) > 0 && s.Whole() {
				findMissingInterfaces(found, s, profiles())
			}
		},
	}, {
		Code: codeRefused, Severity: check.Fail, Hides: []string{codeDown, "network.mode-not-kept"},
		Why: "The network service gives the interface up when its mode or its MTU is refused.",
		Look: func(_ context.Context, found *check.Collector) {
			for _, link := range s.Links {
				if link.Mode != DatagramMode || !HasOnlyDatagramMode(s, link) {
					continue
				}
				if profile, ok := profileFor(profiles(), link.Name); ok && profile.Connected {
					found.Add(link.Name, "Ask for datagram mode there, with an MTU of at most 4092.",
						"%s asks for connected mode on %s, and mlx5's enhanced IPoIB has only datagram mode.", profile.File, link.Name).
						When(link.Up && len(link.Networks) > 0, check.Warn)
				}
			}
		},
	}, {
		Code: codeDown, Severity: check.Fail,
		Why: "On InfiniBand, whatever connects by an IP address needs the IPoIB interface: storage, rdma_cm and most MPIs.",
		Look: func(_ context.Context, found *check.Collector) {
			if !s.Whole() {
				findDownInListing(found, s)
				return
			}
			for _, link := range s.Links {
				if link.Port.InfiniBand && link.Port.Active() {
					findDown(found, s, link, profiles())
				}
			}
		},
	}}
}

// HasOnlyDatagramMode is true of mlx5's enhanced IPoIB, which only the vendor's stack can switch off.
func HasOnlyDatagramMode(s *hw.Survey, link hw.Link) bool {
	family := s.AdapterOf(link.Device.Name).Family
	return family != nil && family.Name == "mlx5" && link.Device.Card() != "Connect-IB" && link.Mode != ConnectedMode &&
		s.Text("/sys/module/ib_ipoib/parameters/ipoib_enhanced") != "0"
}

func profileFor(profiles []Profile, name string) (Profile, bool) {
	i := slices.IndexFunc(profiles, func(p Profile) bool { return p.Interface == name })
	if i < 0 {
		return Profile{}, false
	}
	return profiles[i], true
}

func ipoibInterfaces(s *hw.Survey) []string {
	return slices.DeleteFunc(s.List("/sys/class/net"), func(name string) bool { return !s.Interface(name).IPoIB })
}

func findMissingInterfaces(found *check.Collector, s *hw.Survey, profiles []Profile) {
	for _, profile := range profiles {
		name := profile.Interface
		if name == "" || s.Exists("/sys/class/net/"+name) {
			continue
		}
		const observed = "%s sets up %s, and there is no such interface."
		others := slices.DeleteFunc(ipoibInterfaces(s), func(other string) bool {
			_, hasProfile := profileFor(profiles, other)
			return hasProfile || len(s.Interface(other).Networks) > 0
		})
		switch parent, _, isChild := strings.Cut(name, "."); {
		case !s.HasInfiniBand():
			found.Add(name, "If the port should be InfiniBand, run rdma-setup to switch it. Otherwise delete those settings.",
				observed+" No port is in InfiniBand mode.", profile.File, name).When(s.FabricWorks(), check.Info)
		case isChild && s.Exists("/sys/class/net/"+parent):
			found.Add(name, "Have those settings make it, or run \"ip link add link "+parent+" name "+name+" type ipoib pkey KEY\".",
				observed, profile.File, name)
		case len(others) > 0:
			found.Add(name, "Change the name there to "+text.List(others, "or")+", which udev has chosen.", observed, profile.File, name)
		case len(ipoibInterfaces(s)) > 0:
			found.Add(name, "Delete those settings, unless an adapter is missing.", observed, profile.File, name).When(true, check.Info)
		} // without any, ib_ipoib is not loaded, which the kernel's checks report
	}
}

// hasKey reports whether a port is in a partition, or in any if that is 0. It is true where the table cannot be read.
func hasKey(s *hw.Survey, port hw.Port, partition int) bool {
	const number = 0x7fff // the top bit tells a full member from a limited one
	fits := func(slot string) bool {
		key := s.Int(port.File("pkeys/"+slot)) & number
		return key != 0 && (partition&number == 0 || key == partition&number)
	}
	return fits("0") || s.Text(port.File("pkeys/0")) == "" || slices.ContainsFunc(s.List(port.File("pkeys")), fits)
}

// keyOf is an IPoIB interface's P_Key, or 0. Where it has no file for that, its broadcast address tells.
func keyOf(s *hw.Survey, name string) int {
	dir := "/sys/class/net/" + name
	if broadcast, err := net.ParseMAC(s.Text(dir + "/broadcast")); err == nil && len(broadcast) == 20 {
		return cmp.Or(s.Int(dir+"/pkey"), int(binary.BigEndian.Uint16(broadcast[8:])))
	}
	return s.Int(dir + "/pkey")
}

func findMissingKey(found *check.Collector, s *hw.Survey, port hw.Port) {
	if !port.InfiniBand || !port.Active() {
		return
	}
	fix := "Add the port, " + port.GUID() + ", to the partition in the manager's partitions.conf."
	if s.IsVirtual(port) {
		fix = "Have the host map a P_Key to this virtual function, and the subnet manager add its GUID to the partition."
	}
	if !hasKey(s, port, 0) {
		byRole(s, port, found.Add(port.String(), fix, "%s is ACTIVE, but has no partition key (P_Key) at all.", port))
		return
	}
	link, hasLink := s.LinkOf(port)
	if !hasLink {
		return
	}
	for _, name := range slices.Concat([]string{link.Name}, s.Interface(link.Name).Above()) {
		key := keyOf(s, name)
		if key != 0 && s.Interface(name).Up && !hasKey(s, port, key) {
			found.Add(name, fix, "%s is for the partition %#x, whose key (P_Key) %s does not have.", name, key, port)
		}
	}
}

func lacksCarrier(s *hw.Survey, name string) bool {
	return s.Text("/sys/class/net/"+name+"/carrier") == "0"
}

const noCarrierFix = "Read why in \"dmesg | grep multicast\". In the manager's partitions.conf the partition needs the flag ipoib, " +
	"and a rate and an MTU that this port has."

func findDown(found *check.Collector, s *hw.Survey, link hw.Link, profiles []Profile) {
	profile, isWanted := profileFor(profiles, link.Name)
	holder := link.Holder()
	switch {
	case isWanted && !link.Up:
		found.Add(link.Name, "Start it with ifup, \"nmcli connection up\" or \"networkctl up\", and read the network service's log.",
			"%s sets up %s, which is switched off.", profile.File, link.Name)
	case link.Up && lacksCarrier(s, link.Name) && (isWanted || len(holder.Networks) > 0):
		found.Add(link.Name, noCarrierFix, "%s is ACTIVE, but %s has no carrier: it has not joined its partition's broadcast group.",
			link.Port, link.Name)
	case isWanted && len(holder.Networks) == 0 && holder.Name == link.Name && s.RunsPrograms():
		found.Add(link.Name, "Start it again through its network service, and read that one's log.",
			"%s sets up %s, which has no address.", profile.File, link.Name).When(true, check.Warn)
	}
}

// findDownInListing is for a paste, which does not show what is wanted.
func findDownInListing(found *check.Collector, s *hw.Survey) {
	names := ipoibInterfaces(s)
	isUp := func(name string) bool { return s.Interface(name).Up }
	up := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isUp(name) })
	switch {
	case len(names) == 0 || slices.ContainsFunc(up, func(name string) bool { return !lacksCarrier(s, name) }):
	case len(up) == 0:
		found.Add(names[0], "Nothing, if you use verbs alone. Otherwise bring one up with \"ip link set "+names[0]+" up\" and give it "+
			"an address; rdma-setup makes both last.", "No IPoIB interface is switched on: %s.", text.Few(names)).When(true, check.Info)
	case len(s.Ports()) == 0:
		found.Add(up[0], "Run ibstat. If the port is Initializing, start a subnet manager such as opensm. If it is Down, check the cable. "+
			"If it is Active, the port lacks the partition's key.", "%s is switched on, but has no carrier.", text.Few(up)).When(true, check.Warn)
	case !slices.ContainsFunc(s.Ports(), func(port hw.Port) bool { return !port.Active() }):
		found.Add(up[0], noCarrierFix, "Every port is ACTIVE, but %s has no carrier.", text.Few(up))
	}
}
