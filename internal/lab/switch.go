package lab

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
)

// cables gives each guest its end of the fabric. That is made of socket pairs, so its traffic never touches this
// computer's network. Two guests are cabled back to back, and more through a switch.
func cables(guests int) ([]*os.File, error) {
	if guests <= 2 {
		return socketPair()
	}
	var ends []*os.File
	ports := make([]chan []byte, guests)
	for i := range ports {
		ports[i] = make(chan []byte, 1024)
	}
	for i := range guests {
		pair, err := socketPair()
		if err != nil {
			return ends, err
		}
		ends = append(ends, pair[0])
		cable, err := net.FileConn(pair[1])
		if err = errors.Join(err, pair[1].Close()); err != nil {
			return ends, err
		}
		go servePort(cable, i, ports)
	}
	return ends, nil
}

func socketPair() ([]*os.File, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("make a cable between the machines: %w", err)
	}
	return []*os.File{os.NewFile(uintptr(ends[0]), "cable"), os.NewFile(uintptr(ends[1]), "cable")}, nil
}

// servePort forwards QEMU's frames, each of which follows its length. A guest's hardware address ends in its number.
func servePort(cable net.Conn, own int, ports []chan []byte) {
	const header, addressSize, groupBit = 4, 6, 1
	unplugged := make(chan struct{})
	defer close(unplugged)
	defer cable.Close()
	go func() {
		for {
			select {
			case frame := <-ports[own]:
				_, _ = cable.Write(frame) // the reader notices a cable that is gone
			case <-unplugged:
				return
			}
		}
	}()
	for {
		frame := make([]byte, header)
		if _, err := io.ReadFull(cable, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(cable, frame[header:]); err != nil || len(frame) < header+addressSize {
			return
		}
		for i, port := range ports {
			if i != own && (frame[header]&groupBit != 0 || int(frame[header+addressSize-1]) == i+1) {
				select {
				case port <- frame:
				default: // a guest that is off must not stall the others
				}
			}
		}
	}
}
