package hosttest

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"

	"rdma-setup/internal/host"
)

// Switch passes each frame to all its other ports. With two ports it is a cable.
type Switch struct {
	mutex sync.Mutex
	ports []*wire
}

type wire struct {
	on     *Switch
	frames chan []byte
}

func (p programs) Tap(name string) (host.Wire, error) {
	on := cmp.Or(p.Cables[name], &Switch{})
	on.mutex.Lock()
	defer on.mutex.Unlock()
	on.ports = append(on.ports, &wire{on, make(chan []byte, 256)})
	return on.ports[len(on.ports)-1], nil
}

func (w *wire) Broadcast(payload []byte) error {
	w.on.mutex.Lock()
	defer w.on.mutex.Unlock()
	for _, other := range w.on.ports {
		if other != w {
			other.frames <- payload
		}
	}
	return nil
}

func (w *wire) Receive() ([]byte, error) {
	frame, open := <-w.frames
	if !open {
		return nil, io.EOF
	}
	return frame, nil
}

func (w *wire) Close() error {
	w.on.mutex.Lock()
	defer w.on.mutex.Unlock()
	w.on.ports = slices.DeleteFunc(w.on.ports, func(other *wire) bool { return other == w })
	close(w.frames)
	return nil
}

func (p programs) SendEcho(_ context.Context, ping host.Ping) error {
	if p.Echo == nil {
		return host.ErrUnknown
	}
	return p.Echo(ping)
}
