package redact

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/lazy"
)

var (
	// These are full of versions that look like addresses, and have nothing of the machine's own.
	impersonal = lazy.Regexp(`^(usr/|lib|boot/|var/lib/(dpkg|pacman)/|var/db/|etc/os-release|proc/(config|modules|` +
		`sys/kernel/osrelease))|/fw_ver$`)
	// A host may be called "node" or "debian", so names are looked for only where they can be.
	hasNames = lazy.Regexp(`^(etc/|run/|home/|var/lib/(rdma-setup|nfs|apt)/|proc/(sys/kernel/hostname|.*mount|.*/(cmdline|` +
		`environ)))|/node_desc$`)
	dropped   = lazy.Regexp(`^(etc/machine-id|proc/version|proc/sys/kernel/random/)|^sys/.*(serial|uuid|asset_tag)$`)
	namedPeer = lazy.Regexp(`"(?:[a-z]+\.)?(?:peer|nodes|server|clients)": *("[^"]*"|\[[^\]]*\])`)
	// In these folders the admin chooses the files' names, and may name a host.
	freelyNamed = lazy.Regexp(`^(etc|run)/(netplan|systemd/network|NetworkManager/[^/]+|[\w/-]+\.d)/`)
	tcpSocket   = lazy.Regexp(`\b([0-9A-F]{8}|[0-9A-F]{32}):[0-9A-F]{4}\b`)
)

// Learn takes the names of servers from a machine's file, before any is redacted.
func (r *Redactor) Learn(name string, data []byte) {
	if !hasNames().MatchString(name) || impersonal().MatchString(name) {
		return
	}
	for _, match := range namedPeer().FindAllStringSubmatch(string(data), -1) {
		r.AddHosts(strings.FieldsFunc(match[1], func(letter rune) bool { return strings.ContainsRune("[]\", \n", letter) })...)
	}
	for _, match := range server().FindAllStringSubmatch(string(data), -1) {
		if match[1] != "" || strings.HasPrefix(match[3], ":/") && !strings.Contains(match[2], "nfs") {
			r.AddHosts(match[2])
		}
	}
}

// Path gives a file's redacted name, which is relative to the machine's root.
func (r *Redactor) Path(name string) string {
	switch {
	case impersonal().MatchString(name):
		return name
	case strings.HasPrefix(name, "home/") || strings.HasPrefix(name, "var/lib/apt/") || strings.Contains(name, "rdma-setup"):
		return r.Text("/" + name)[1:]
	case freelyNamed().MatchString(name):
		at := freelyNamed().FindStringIndex(name)[1]
		return name[:at] + r.Text(name[at:])
	}
	return r.Addresses(name)
}

// Link gives a link's redacted target, which must be named as the folder that has the target names it.
func (r *Redactor) Link(name, target string) string {
	switch {
	case impersonal().MatchString(name) || impersonal().MatchString(strings.TrimPrefix(target, "/")):
		return target
	case r.Path(name) != r.Addresses(name):
		return r.Text(target)
	}
	return r.Addresses(target)
}

// File gives a file's redacted content.
func (r *Redactor) File(name string, data []byte) []byte {
	switch {
	case impersonal().MatchString(name):
		return data
	case dropped().MatchString(name):
		return nil
	case strings.HasPrefix(name, "sys/") && strings.HasSuffix(name, "/vpd"):
		// It has the card's serial number. All that matters of it is the mark of an NVSwitch's port.
		return regexp.MustCompile(`SMDL=SW_MNG|SW_MNG`).Find(data)
	case strings.HasPrefix(name, "sys/") && strings.HasSuffix(name, "/config"):
		return withoutSerialNumber(data)
	case strings.HasSuffix(name, "/net/route"):
		return r.routes(string(data))
	case strings.HasSuffix(name, "/net/tcp") || strings.HasSuffix(name, "/net/tcp6"):
		return tcpSocket().ReplaceAllFunc(data, func(socket []byte) []byte {
			address, port, _ := strings.Cut(string(socket), ":")
			return []byte(spellInKernel(r.Address(readInKernel(address))) + ":" + port)
		})
	case hasNames().MatchString(name):
		return []byte(r.Text(string(data)))
	}
	return []byte(r.Addresses(string(data)))
}

// withoutSerialNumber clears the one part of a PCI function's registers that is its own.
func withoutSerialNumber(registers []byte) []byte {
	const first, serialNumber, mostCapabilities = 0x100, 3, 480
	registers = bytes.Clone(registers)
	for at, seen := first, 0; at >= first && at+12 <= len(registers) && seen < mostCapabilities; seen++ {
		header := binary.LittleEndian.Uint32(registers[at:])
		if header&0xffff == serialNumber {
			clear(registers[at+4 : at+12])
		}
		at = int(header >> 20)
	}
	return registers
}

func (r *Redactor) routes(table string) (out []byte) {
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) >= 8 && readInKernel(fields[7]).Is4() {
			mask, _ := strconv.ParseUint(fields[7], 16, 32)
			to, _ := strconv.ParseUint(spellInKernel(r.Address(readInKernel(fields[1]))), 16, 32)
			fields[0], fields[1], fields[2] = r.Addresses(fields[0]), fmt.Sprintf("%08X", to&mask), spellInKernel(r.Address(readInKernel(fields[2])))
		}
		out = append(out, strings.Join(fields, "\t")+"\n"...)
	}
	return out
}

// readInKernel reads an address as the files in /proc/net spell it: in words of 32 bits, each in the processor's own order.
func readInKernel(digits string) netip.Addr {
	var raw []byte
	for ; len(digits) >= 8; digits = digits[8:] {
		value, err := strconv.ParseUint(digits[:8], 16, 32)
		if err != nil {
			return netip.Addr{}
		}
		raw = binary.NativeEndian.AppendUint32(raw, uint32(value))
	}
	address, _ := netip.AddrFromSlice(raw)
	return address
}

func spellInKernel(address netip.Addr) (digits string) {
	for word := range slices.Chunk(address.AsSlice(), 4) {
		digits += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(word))
	}
	return digits
}
