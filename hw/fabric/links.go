package fabric

import (
	"fmt"
	"net/netip"
	"strings"
)

// Link is an interface that is to be one of a node's rails.
type Link struct {
	Interface string
	// Address is unset for one that keeps what it has.
	Address netip.Prefix
}

// String spells the link as an answer.
func (l Link) String() string {
	if !l.Address.IsValid() {
		return l.Interface
	}
	return l.Interface + "=" + l.Address.String()
}

// ParseLink reads INTERFACE or INTERFACE=ADDRESS.
func ParseLink(answer string) (link Link, err error) {
	name, address, hasAddress := strings.Cut(answer, "=")
	link.Interface = strings.TrimSpace(name)
	if err := CheckInterfaceName(link.Interface); err != nil || !hasAddress {
		return link, err
	}
	link.Address, err = ParseAddress(strings.TrimSpace(address))
	return link, err
}

// Neighbour is another node's address that one of this node's rails should reach.
type Neighbour struct {
	Interface, Node string
	Address         netip.Addr
}

// String spells the neighbour as an answer.
func (n Neighbour) String() string { return n.Interface + " " + n.Node + " " + n.Address.String() }

// ParseNeighbour reads an interface, a node's name and that node's address.
func ParseNeighbour(answer string) (Neighbour, error) {
	if words := strings.Fields(answer); len(words) == 3 {
		if address, err := netip.ParseAddr(words[2]); err == nil && address.Is4() {
			return Neighbour{words[0], words[1], address}, CheckInterfaceName(words[0])
		}
	}
	return Neighbour{}, fmt.Errorf("%q is not an interface, a node and its address, such as \"ib0 node02 192.168.100.2\"", answer)
}
