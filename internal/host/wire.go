package host

import (
	"errors"
	"net"

	"github.com/mdlayher/packet"
)

// experimentalType is the EtherType that IEEE 802 keeps for local use. Switches pass it on, which they never do with LLDP,
// and no IP firewall sees it.
const experimentalType = 0x88b5

// Wire sends and receives bare Ethernet frames on one interface, which needs no address for that.
type Wire interface {
	// Broadcast sends to every port on the network.
	Broadcast(payload []byte) error
	// Receive waits for the next frame. It fails once the wire is closed.
	Receive() ([]byte, error)
	Close() error
}

// Wired is what Programs can do too, where they stand for a machine with cables.
type Wired interface {
	Tap(name string) (Wire, error)
}

// OpenWire needs root.
func (m *Machine) OpenWire(name string) (Wire, error) {
	wired, ok := m.programs.(Wired)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	return wired.Tap(name)
}

func (localPrograms) Tap(name string) (Wire, error) {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return nil, err
	}
	socket, err := packet.Listen(link, packet.Datagram, experimentalType, nil)
	return packetWire{socket}, err
}

type packetWire struct{ *packet.Conn }

func (w packetWire) Broadcast(payload []byte) error {
	_, err := w.WriteTo(payload, &packet.Addr{HardwareAddr: net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}})
	return err
}

func (w packetWire) Receive() ([]byte, error) {
	buffer := make([]byte, 128)
	size, _, err := w.ReadFrom(buffer)
	return buffer[:max(size, 0)], err
}
