package host

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
)

// Ping is an echo request. Many minimal systems have no ping program, so we send it ourselves.
type Ping struct {
	From, To netip.Addr
	// Size is that of the whole IP packet, as an MTU counts it.
	Size int
	// Seconds is how long to try, with one request each second.
	Seconds int
}

// ErrNoEcho means that a ping was not answered.
var ErrNoEcho = errors.New("no answer came")

// Pinger is what Programs can do too, where they stand for a machine on a network.
type Pinger interface {
	SendEcho(ctx context.Context, ping Ping) error
}

// Ping returns nil if the request was answered, and ErrNoEcho if it was not. Any other error means that it could not be tried.
func (v *View) Ping(ctx context.Context, ping Ping) error {
	pinger, ok := v.programs.(Pinger)
	if !ok {
		v.CannotSee("whether the rails reach the other nodes")
		return ErrUnknown
	}
	ask := func() (string, error) { return "", pinger.SendEcho(ctx, ping) }
	var err error
	if v.batch != nil {
		_, err = v.batch.lookUp(fmt.Sprint(ping), ask, false)
	} else {
		_, err = ask()
	}
	if errors.Is(err, fs.ErrPermission) {
		v.CannotSee("whether the rails reach the other nodes, which needs root")
	} else if err != nil && !errors.Is(err, ErrNoEcho) {
		v.CannotSee("whether " + ping.To.String() + " can be reached")
	}
	return err
}

func (localPrograms) SendEcho(ctx context.Context, ping Ping) error {
	const headers = 28 // of IP and ICMP
	var target net.Addr = &net.IPAddr{IP: ping.To.AsSlice()}
	network := "ip4:icmp"
	if os.Geteuid() != 0 {
		network, target = "udp4", &net.UDPAddr{IP: ping.To.AsSlice()} // the kernel's ping socket, which most systems give to all users
	}
	socket, err := icmp.ListenPacket(network, ping.From.String())
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	// A raw socket sees every echo, so ours is known by its content.
	content := make([]byte, ping.Size-headers)
	_, _ = rand.Read(content) // it never fails
	request, err := (&icmp.Message{Type: ipv4.ICMPTypeEcho, Body: &icmp.Echo{Data: content}}).Marshal(nil)
	if err != nil {
		return err
	}
	for range ping.Seconds {
		_, _ = socket.WriteTo(request, target) // a request that has no route is one that is not answered
		if awaitEcho(socket, content) {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return ErrNoEcho
}

// awaitEcho waits for up to a second.
func awaitEcho(socket *icmp.PacketConn, content []byte) bool {
	buffer := make([]byte, 1<<16)
	_ = socket.SetReadDeadline(time.Now().Add(time.Second)) // it fails only on a closed socket
	for {
		size, _, err := socket.ReadFrom(buffer)
		if err != nil {
			return false
		}
		if ipv4.ICMPType(buffer[0]) == ipv4.ICMPTypeEchoReply && bytes.HasSuffix(buffer[:size], content) {
			return true
		}
	}
}
