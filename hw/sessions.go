package hw

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"rdma-setup/internal/host"
)

// sessions gives the local addresses of the ssh sessions that have arrived, as the kernel's table spells them.
type sessions func() []string

// sshSessions reads nothing until there is an address to look for, since the kernel is slow to list its sockets.
func sshSessions(view *host.View) sessions {
	return sync.OnceValue(func() []string { return sshAddresses(view) })
}

func sshAddresses(view *host.View) []string {
	const established = "01"
	ports := []string{"0016"}
	if session := strings.Fields(os.Getenv("SSH_CONNECTION")); len(session) == 4 {
		port, _ := strconv.Atoi(session[3])
		ports = append(ports, fmt.Sprintf("%04X", port))
	}
	var found []string
	for line := range strings.Lines(view.Text("/proc/net/tcp") + "\n" + view.Text("/proc/net/tcp6")) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[3] == established {
			if address, port, _ := strings.Cut(fields[1], ":"); slices.Contains(ports, port) {
				found = append(found, address)
			}
		}
	}
	return found
}

func (s sessions) arriveAt(networks []netip.Prefix) bool {
	for _, network := range networks {
		// The kernel prints an address as words in the processor's byte order; a mapped IPv4 one is the last.
		local := ""
		for word := range slices.Chunk(network.Addr().AsSlice(), 4) {
			local += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(word))
		}
		if slices.ContainsFunc(s(), func(address string) bool { return strings.HasSuffix(address, local) }) {
			return true
		}
	}
	return false
}

// CarriesAdmin reports whether changing an interface could cut the admin off: it, or one that is built on it,
// is a way to the outside, or has an ssh session.
func (s *Survey) CarriesAdmin(name string) bool {
	sessions := sshSessions(s.View)
	return slices.ContainsFunc(s.interfaces.stackOn(name), func(i Interface) bool {
		leadsOutside := func(route host.Route) bool { return route.Interface == i.Name && route.To.Bits() == 0 }
		return slices.ContainsFunc(s.interfaces.routes, leadsOutside) || sessions.arriveAt(i.Networks)
	})
}
