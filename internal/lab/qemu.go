package lab

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	pollInterval   = 500 * time.Millisecond
	promptPatience = 2 * time.Minute
	bootDeadline   = 10 * time.Minute
)

// PowerOn starts the guest and waits until it answers.
func (g *Guest) PowerOn(ctx context.Context) error {
	if err := g.SwitchOn(); err != nil {
		return err
	}
	return g.awaitBoot(ctx)
}

// SwitchOn starts the guest and waits for nothing, so that the caller can attend its console.
func (g *Guest) SwitchOn() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("find a port for ssh to %s: %w", g.Name, err)
	}
	g.port = listener.Addr().(*net.TCPAddr).Port
	if err := listener.Close(); err != nil {
		return err
	}
	console, err := os.Create(g.file("console"))
	if err != nil {
		return err
	}
	defer console.Close()
	qemu := exec.Command("qemu-system-x86_64", g.qemuArgs()...)
	qemu.Stdout, qemu.Stderr, qemu.ExtraFiles = console, console, append(slices.Clip(g.cables), g.infiniBandCable)
	qemu.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if g.keyboard, err = qemu.StdinPipe(); err != nil {
		return err
	}
	if err := qemu.Start(); err != nil {
		return fmt.Errorf("start QEMU: %w", err)
	}
	off := make(chan struct{})
	g.qemu, g.off = qemu.Process, off
	go func() {
		_ = qemu.Wait() // the console file says why it ended
		close(off)
	}()
	return nil
}

// CutPower stops the guest at once, as a power cut would.
func (g *Guest) CutPower() {
	if g.qemu != nil {
		_ = g.qemu.Kill() // it may have ended by itself
		<-g.off
	}
}

// SetCarrier pulls the cable of one of the guest's further rails, counted from 1, or plugs it in again.
// Ctrl-A and c switch between the console and QEMU's monitor.
func (g *Guest) SetCarrier(rail int, isUp bool) error {
	state := "off"
	if isUp {
		state = "on"
	}
	_, err := fmt.Fprintf(g.keyboard, "\x01cset_link rail%d %s\n\x01c", rail, state)
	return err
}

// Reboot shuts the guest down in order and starts it again.
func (g *Guest) Reboot(ctx context.Context) error {
	if err := g.ShutDown(ctx); err != nil {
		return err
	}
	return g.PowerOn(ctx)
}

// ShutDown takes the guest as far through a reboot as the reset, at which QEMU ends.
func (g *Guest) ShutDown(ctx context.Context) error {
	_, _ = g.Run(ctx, "reboot") // the connection may drop before ssh hears back
	select {
	case <-g.off:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(bootDeadline):
		return fmt.Errorf("%s did not shut down: %s", g.Name, g.consoleTail())
	}
}

func (g *Guest) qemuArgs() []string {
	option := func(path string) string { return strings.ReplaceAll(path, ",", ",,") }
	// A second emulated processor costs more than it gives on a small computer, and now and then runs a half-made patch
	// that Linux 6.12 applies to itself as it boots. A board needs one for each of its NUMA nodes.
	// Without room for a second, QEMU leaves out the guest's memory barriers, and under load a network card stops for good.
	processors := "1,maxcpus=2"
	if kvmUsable() || g.board != nil {
		processors = "2"
	}
	// A board may have several buses, and QEMU would pick any.
	mainBus, slot := "", ""
	if g.board != nil {
		mainBus, slot = ",bus=pcie.0", ",bus=fabric-bus"
	}
	args := append(slices.Clip(g.board),
		"-nodefaults", "-display", "none", "-serial", "mon:stdio", "-no-reboot", "-m", "1536", "-smp", processors,
		// A throwaway disk need not outlast this computer, and still outlasts its guest's power cut.
		"-drive", "if=none,id=root,format=qcow2,cache=unsafe,file="+option(g.file("disk")),
		"-device", "virtio-blk-pci,drive=root,bootindex=1"+mainBus,
		"-drive", "if=none,id=repository,format=raw,readonly=on,file="+option(g.repository), "-device", "virtio-blk-pci,drive=repository"+mainBus,
		"-netdev", fmt.Sprintf("user,id=management,restrict=on,ipv6=off,net=198.51.100.0/24,hostfwd=tcp:127.0.0.1:%d-:22", g.port),
		"-device", "virtio-net-pci,netdev=management,romfile=,mac=52:54:00:00:01:01"+mainBus,
		"-netdev", "socket,id=fabric,fd=3",
		"-device", fmt.Sprintf("virtio-net-pci,netdev=fabric,romfile=,mac=52:54:00:00:02:%02d%s", g.number, slot),
		"-device", "virtio-rng-pci"+mainBus,
	)
	for rail := 1; rail < len(g.cables); rail++ {
		args = append(args, "-netdev", fmt.Sprintf("socket,id=rail%d,fd=%d", rail, 3+rail),
			"-device", fmt.Sprintf("virtio-net-pci,netdev=rail%d,romfile=,mac=52:54:00:00:%02d:%02d", rail, 2+rail, g.number))
	}
	if g.infiniBandCable != nil {
		// softib/cable.c knows its interface by this address.
		args = append(args, "-netdev", fmt.Sprintf("socket,id=infiniband,fd=%d", 3+len(g.cables)),
			"-device", fmt.Sprintf("virtio-net-pci,netdev=infiniband,romfile=,mac=52:54:00:00:1b:%02d", g.number))
	}
	if g.hasSpareDisk {
		args = append(args, "-drive", "if=none,id=spare,format=qcow2,cache=unsafe,file="+option(g.file("spare")),
			"-device", "virtio-blk-pci,drive=spare,serial=spare"+mainBus)
	}
	if kvmUsable() {
		args = append(args, "-accel", "kvm", "-cpu", "host")
	} else {
		// Emulated vector instructions are slower than the plain code that they replace.
		args = append(args, "-accel", "tcg,thread=multi", "-cpu", "Nehalem")
	}
	if g.profile.Firmware != BIOS {
		// Secure Boot keeps its keys from the kernel by means of system management mode, which needs this board.
		args = append(args, "-machine", "q35,smm=on")
	}
	if g.ownBootLoader && g.profile.Firmware != BIOS {
		// Firmware without Secure Boot writes its variables from outside that mode, and would lose them.
		args = append(args, "-global", fmt.Sprint("driver=cfi.pflash01,property=secure,value=", g.profile.Firmware == SecureBoot),
			"-drive", "if=pflash,format=raw,readonly=on,file="+ovmf[g.profile.Firmware].code,
			"-drive", "if=pflash,format=raw,file="+option(g.file("variables")))
	}
	if g.ownBootLoader {
		return args
	}
	return append(args, "-kernel", filepath.Join(g.image, "vmlinuz"), "-initrd", filepath.Join(g.image, "initrd"),
		"-append", "root=/dev/vda1 ro "+kernelOptions)
}

// awaitBoot waits until ssh answers. Trying that is costly for a busy guest, so it first waits for the login prompt.
// On a loaded computer, systemd can give up on the console and show none, so after a while it tries all the same.
func (g *Guest) awaitBoot(ctx context.Context) error {
	// The limit also holds for a login that hangs.
	limited, cancel := context.WithTimeout(ctx, bootDeadline)
	defer cancel()
	start, deadline := time.Now(), time.After(bootDeadline)
	for {
		if strings.Contains(g.Console(), " login:") || time.Since(start) > promptPatience {
			if _, err := g.Run(limited, "true"); err == nil {
				return nil
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-g.off:
			return fmt.Errorf("%s stopped while booting: %s", g.Name, g.consoleTail())
		case <-deadline:
			return fmt.Errorf("%s did not boot within %s: %s", g.Name, bootDeadline, g.consoleTail())
		case <-time.After(pollInterval):
		}
	}
}

// Console is all that the serial console has shown since the guest was switched on.
func (g *Guest) Console() string {
	console, _ := os.ReadFile(g.file("console"))
	return string(console)
}

// Type sends keys to the serial console.
func (g *Guest) Type(keys string) error {
	_, err := io.WriteString(g.keyboard, keys)
	return err
}

func (g *Guest) consoleTail() string {
	console := g.Console()
	return strings.TrimSpace(console[max(len(console)-800, 0):])
}
