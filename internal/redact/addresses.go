package redact

import (
	"bytes"
	"encoding/hex"
	"net/netip"
	"strings"

	"rdma-setup/internal/lazy"
)

// identifier is, in this order: a hardware address, an IPv6 address or a GUID with colons, a GUID without, and an IPv4 address.
var identifier = lazy.Regexp(`(?i)\b(?:[0-9a-f]{2}:){5,19}[0-9a-f]{2}\b|\benx[0-9a-f]{12}\b|` +
	`(?:\b[0-9a-f]{1,4})?(?:::?[0-9a-f]{1,4}\b){1,7}(?:(?:\.\d{1,3}){3}|::)?|\b[0-9a-f]{1,4}::|` +
	`\b(?:0x[0-9a-f]{11,16}|[0-9a-f]{16}|fe80[0-9a-f]{28})\b|\d[\d.]*\d(?:/\d{1,2}\b)?`)

// Addresses replaces IP addresses, hardware addresses and GUIDs.
func (r *Redactor) Addresses(text string) string {
	var out strings.Builder
	done := 0
	for _, at := range identifier().FindAllStringIndex(text, -1) {
		out.WriteString(text[done:at[0]])
		out.WriteString(r.identifier(text[at[0]:at[1]]))
		done = at[1]
	}
	return out.String() + text[done:]
}

func (r *Redactor) identifier(found string) string {
	if network, err := netip.ParsePrefix(found); err == nil {
		// A network's own address must stay one.
		replaced := netip.PrefixFrom(r.Address(network.Addr()), network.Bits())
		if network == network.Masked() {
			replaced = replaced.Masked()
		}
		return replaced.String()
	}
	if address, err := netip.ParseAddr(found); err == nil {
		if len(found) == len("0000:0000:0000:0000:0000:0000:0000:0000") {
			return r.Address(address).StringExpanded()
		}
		return r.Address(address).String()
	}
	prefix, digits := "", strings.ReplaceAll(found, ":", "")
	for _, known := range []string{"0x", "enx", "fe80000000000000"} {
		if rest, ok := strings.CutPrefix(strings.ToLower(digits), known); ok && len(rest) >= 11 {
			prefix, digits = known, rest
		}
	}
	if prefix == "0x" {
		found = "0x" + strings.Repeat("0", 16-len(digits)) + digits
		digits = found[2:]
	}
	raw, err := hex.DecodeString(digits)
	isDecimal := prefix == "" && strings.Trim(found, "0123456789") == ""
	if err != nil || isDecimal || len(raw) != 6 && len(raw) != 8 && len(raw) != 20 {
		return found
	}
	// Of IPoIB's long address only the end is the port's own.
	own := raw[max(len(raw)-8, 0):]
	copy(own, r.guid(own))
	spelt := hex.EncodeToString(raw)
	return prefix + strings.Map(func(letter rune) rune {
		if letter == ':' {
			return letter
		}
		next := spelt[0]
		spelt = spelt[1:]
		return rune(next)
	}, found[len(prefix):])
}

// guid keeps what means "none" or "everybody".
func (r *Redactor) guid(own []byte) []byte {
	if len(bytes.Trim(own, "\x00")) == 0 || len(bytes.Trim(own, "\xff")) == 0 {
		return own
	}
	return r.hash("guid", own)[:len(own)]
}

// Address gives an IP address's replacement. Of IPv4 the first and the last number stay, so that it is of the same kind and place.
func (r *Redactor) Address(address netip.Addr) netip.Addr {
	raw := address.AsSlice()
	switch {
	case address.Is4In6():
		return netip.AddrFrom16(r.Address(address.Unmap()).As16())
	case address.Is4() && address.IsGlobalUnicast() && raw[0] != 0 && raw[0] != 255:
		r.scramble(raw, 8, 24)
	case address.Is6() && address.IsLinkLocalUnicast():
		copy(raw[8:], r.guid(raw[8:]))
	case address.Is6() && address.IsGlobalUnicast() && raw[0] != 0:
		r.scramble(raw, 8, 64)
		copy(raw[8:], r.guid(raw[8:]))
	}
	replaced, _ := netip.AddrFromSlice(raw)
	return replaced
}

// scramble flips each of some bits by a rule that depends only on the bits before it. So two addresses share as long a prefix as they did.
func (r *Redactor) scramble(raw []byte, from, to int) {
	original, _ := netip.AddrFromSlice(raw)
	for bit := from; bit < to; bit++ {
		before := netip.PrefixFrom(original, bit).Masked().String()
		// The first is always flipped, so that no address stays as it was.
		if bit == from || r.hash("bit", []byte(before))[0]&1 == 1 {
			raw[bit/8] ^= 0x80 >> (bit % 8)
		}
	}
}
