package hw

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

var (
	// Cards have other functions that carry the adapter's name.
	otherClass = lazy.Regexp(`(?i)bridge|storage|fibre|scsi|dma|memory|peripheral|system|processing`)
	otherName  = lazy.Regexp(`(?i)bridge|recovery|management|switch|crypto|\bCAPI\b|programmable`)
	// Mellanox's older part numbers are the device ID in decimal: MT26428 is 673c.
	decimalID = lazy.Regexp(`(?i)\bMT(\d{4,5})\b`)
	unnamed   = lazy.Regexp(`(?i)(^|\b(unknown|device))$`)
)

const mellanox = "15b3"

// spellings compiles the catalogue's patterns, by their source. Only a paste needs them.
var spellings = sync.OnceValue(func() map[string]*regexp.Regexp {
	compiled := map[string]*regexp.Regexp{}
	for _, v := range catalogue().Vendors {
		compiled[v.Spelt] = regexp.MustCompile(`(?i)^(` + v.Spelt + `)`)
	}
	for _, e := range catalogue().Entries {
		compiled[e.Names] = regexp.MustCompile(`(?i)` + e.Names)
	}
	return compiled
})

// identify trusts numbers before names. An ID that the paste does not give, and its name does not imply, stays empty.
func (l listed) identify() (Adapter, bool) {
	for _, vendor := range l.vendors() {
		e, device := entryFor(vendor, l.deviceID), l.deviceID
		if device == "" && !otherClass().MatchString(l.class) && !otherName().MatchString(l.name) {
			e, device = byName(vendor, l.name)
		}
		if e == nil || !e.countsAt(l.address) {
			continue
		}
		adapter := Adapter{PCIFunction: host.PCIFunction{Address: l.address, Vendor: vendor, Device: device}, Name: l.name, Family: &e.Family}
		if unnamed().MatchString(l.name) || strings.EqualFold(l.name, catalogue().Vendors[vendor].Name) {
			adapter.Name = e.nameOf(vendor, device)
		}
		return adapter, true
	}
	return Adapter{}, false
}

// vendors may be several: QLogic has two IDs.
func (l listed) vendors() []string {
	if l.vendorID != "" {
		return []string{l.vendorID}
	}
	var ids []string
	for id, v := range catalogue().Vendors {
		if spellings()[v.Spelt].MatchString(l.name) {
			ids = append(ids, id)
		}
	}
	// The vendor that lists this very name comes first.
	slices.Sort(ids)
	i := slices.IndexFunc(ids, func(id string) bool { _, device := byName(id, l.name); return device != "" })
	if i > 0 {
		return ids[i:]
	}
	return ids
}

func byName(vendor, name string) (*entry, string) {
	lower := strings.ToLower(name)
	for _, e := range catalogue().Entries {
		for _, id := range slices.Sorted(maps.Keys(e.Devices)) {
			if strings.HasPrefix(id, vendor) && strings.HasSuffix(lower, strings.ToLower(e.Devices[id])) {
				return e, id[len(vendor)+1:]
			}
		}
	}
	if part := decimalID().FindStringSubmatch(name); part != nil && vendor == mellanox {
		number, _ := strconv.Atoi(part[1])
		if device := fmt.Sprintf("%04x", number); entryFor(vendor, device) != nil {
			return entryFor(vendor, device), device
		}
	}
	for _, e := range catalogue().Entries {
		if e.Names != "" && e.hasVendor(vendor) && spellings()[e.Names].MatchString(name) {
			return e, ""
		}
	}
	return nil, ""
}
