package hw

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

// MaxLspciSize bounds a pasted listing. lspci -vvv on a large server prints about 1 MiB.
const MaxLspciSize = 16 << 20

// listed is one function of an lspci listing. Depending on lspci's flags it has names, numbers or both.
type listed struct {
	address, class, name string
	vendorID, deviceID   string
	// These are in the lines that -k and -vv put below a function.
	driver       string
	listsModules bool
	link         PCIeLink
}

const slot = `(?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]`

var (
	// What may come before the address: a quotation mark, grep's line number, a node's name, or lspci -P's path.
	functionLine = lazy.Regexp(`(?i)^[\s>]*(?:\S+: +|\d{1,3}:|\S+/)??(` + slot + `)\s+(\S.*)$`)
	recordLine   = lazy.Regexp(`(?i)^\s*(slot|class|vendor|device):\s+(.*)$`)
	onlySlot     = lazy.Regexp(`(?i)^` + slot + `$`)
	quotedField  = lazy.Regexp(`["“]([^"”]*)["”]`)
	idPair       = lazy.Regexp(`(?i)(?:^|\[|device )([0-9a-f]{4}):([0-9a-f]{4})\b\]?`)
	loneID       = lazy.Regexp(`(?i)(?:^|\[|\b(?:vendor|device) )([0-9a-f]{4})\]?$`)
	trailer      = lazy.Regexp(`(?i) *\((rev|prog-if) .*$`)
	linkLine     = lazy.Regexp(`(?i)\bLnk(Cap|Sta):.*?Speed ([\d.]+) ?GT/s.*?Width x(\d+)`)
	driverLine   = lazy.Regexp(`(?i)Kernel driver in use:\s*(\S+)`)
	classEnd     = lazy.Regexp(`:\s+`)
)

// ErrNotLspci means that a text has no function in any of lspci's forms.
var ErrNotLspci = errors.New("it does not look like lspci's output: no line starts with a PCI address such as 3b:00.0; try \"lspci -nn\"")

// ParseLspci finds the adapters in lspci's output, in any of its forms. It goes by the catalogue alone.
func ParseLspci(data []byte) ([]Adapter, error) {
	functions, unread := parseListing(apart(text.Undecorated(data)))
	if len(functions)+len(unread) == 0 {
		return nil, errors.New("it is empty; paste all that \"lspci -nn\" prints")
	}
	if len(functions) == 0 {
		return nil, ErrNotLspci
	}
	var adapters []Adapter
	for _, function := range functions {
		if adapter, ok := function.identify(); ok {
			adapter.Driver, adapter.Unbound = function.driver, function.listsModules && function.driver == ""
			adapter.Virtual = adapter.model().virtual()
			if strings.HasPrefix(strings.ToLower(function.class), "ethernet") || function.class == "0200" {
				adapter.Class = "0200"
			}
			if adapter.model().hasSlot() {
				adapter.Link = function.link
			}
			adapters = append(adapters, adapter)
		}
	}
	// "No adapter" must not be the answer while a line that names one has been passed over.
	if i := slices.IndexFunc(unread, namesAdapter); i >= 0 && len(adapters) == 0 {
		return nil, fmt.Errorf("this line names an adapter, but has no PCI address: %s", strings.TrimSpace(unread[i]))
	}
	return adapters, nil
}

func namesAdapter(line string) bool {
	_, isAdapter := parseName(listed{}, strings.TrimSpace(line)).identify()
	return isAdapter && !detail().MatchString(line)
}

func parseListing(lines []string) (functions []listed, unread []string) {
	var branches tree
	record := map[string]string{}
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		if match := functionLine().FindStringSubmatch(line); match != nil {
			function, used := unwrap(match[1], strings.TrimSpace(match[2]), lines[i+1:])
			functions, i = append(functions, function), i+used
		} else if match := recordLine().FindStringSubmatch(line); match != nil {
			// -vmm and -vm print one field a line; the latter calls the address "Device" too.
			tag, value := strings.ToLower(match[1]), match[2]
			switch {
			case onlySlot().MatchString(value):
				record = map[string]string{"slot": value}
			case tag == "device" && record["slot"] != "":
				functions, record = append(functions, fromFields(record["slot"], record["class"], record["vendor"], value)), map[string]string{}
			default:
				record[tag] = value
			}
		} else if function, ok := branches.read(line); ok {
			functions = append(functions, function)
		} else if rest := strings.TrimSpace(line); rest != "" && !strings.HasPrefix(rest, "#") {
			if len(functions) > 0 {
				functions[len(functions)-1].readDetail(line)
			}
			unread = append(unread, line)
		}
	}
	return functions, unread
}

// readDetail keeps the first line of each kind: after grep, a later one may belong to a function whose own line is gone.
func (l *listed) readDetail(line string) {
	if match := driverLine().FindStringSubmatch(line); match != nil && l.driver == "" {
		l.driver = match[1]
	}
	l.listsModules = l.listsModules || strings.Contains(strings.ToLower(line), "kernel modules:")
	match := linkLine().FindStringSubmatch(line)
	if match == nil {
		return
	}
	speed, _ := strconv.ParseFloat(match[2], 64)
	width, _ := strconv.Atoi(match[3])
	if isCapability := strings.EqualFold(match[1], "cap"); isCapability && l.link == (PCIeLink{}) {
		l.link.MaxSpeed, l.link.MaxWidth = speed, width
	} else if !isCapability && l.link.Width == 0 {
		l.link.Speed, l.link.Width = speed, width
	}
}

func parseFunction(address, rest string) listed {
	fields := quotedField().FindAllStringSubmatch(rest, 3)
	if len(fields) == 3 && strings.HasPrefix(rest, fields[0][0]) {
		return fromFields(address, fields[0][1], fields[1][1], fields[2][1])
	}
	function := listed{address: strings.ToLower(address)}
	if parts := classEnd().Split(rest, 2); len(parts) == 2 {
		function.class, rest = parts[0], parts[1]
	}
	return parseName(function, rest)
}

// parseName gives a function its name, and the numbers that stand in it.
func parseName(function listed, name string) listed {
	function.name = strings.Join(strings.Fields(trailer().ReplaceAllString(name, "")), " ")
	if ids := idPair().FindStringSubmatch(function.name); ids != nil {
		function.vendorID, function.deviceID = strings.ToLower(ids[1]), strings.ToLower(ids[2])
		function.name = strings.TrimSpace(strings.Replace(function.name, ids[0], "", 1))
	} else {
		function.deviceID, function.name = splitID(function.name)
	}
	return function
}

func fromFields(address, class, vendor, device string) listed {
	function := listed{address: strings.ToLower(address), class: class}
	function.vendorID, vendor = splitID(vendor)
	function.deviceID, device = splitID(device)
	function.name = strings.TrimSpace(vendor + " " + device)
	return function
}

// splitID takes the number off "1017", "Device 1017" or "ConnectX-5 [1017]".
func splitID(field string) (id, name string) {
	match := loneID().FindStringSubmatch(field)
	if match == nil {
		return "", field
	}
	return strings.ToLower(match[1]), strings.TrimSpace(strings.TrimSuffix(field, match[0]))
}
