package hw

import (
	"errors"
	"regexp"
	"strings"

	"rdma-setup/internal/system/text"
)

// MaxLspciSize bounds a pasted listing. lspci -vvv on a large server prints about 1 MiB.
const MaxLspciSize = 16 << 20

// listed is one function of an lspci listing. Depending on lspci's flags it has names, numbers or both.
type listed struct {
	address, class, name string
	vendorID, deviceID   string
}

const slot = `(?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]`

var (
	// What may come before the address: a quotation mark, grep's line number, a node's name, or lspci -P's path.
	functionLine = regexp.MustCompile(`(?i)^[\s>]*(?:\S+: +|\d{1,3}:|\S+/)??(` + slot + `)\s+(\S.*)$`)
	recordLine   = regexp.MustCompile(`(?i)^\s*(slot|class|vendor|device):\s+(.*)$`)
	onlySlot     = regexp.MustCompile(`(?i)^` + slot + `$`)
	quotedField  = regexp.MustCompile(`["“]([^"”]*)["”]`)
	idPair       = regexp.MustCompile(`(?i)(?:^|\[|device )([0-9a-f]{4}):([0-9a-f]{4})\b\]?`)
	loneID       = regexp.MustCompile(`(?i)(?:^|\[|\b(?:vendor|device) )([0-9a-f]{4})\]?$`)
	trailer      = regexp.MustCompile(`(?i) *\((rev|prog-if) .*$`)
	classEnd     = regexp.MustCompile(`:\s+`)
)

// ParseLspci finds the adapters in lspci's output, in any of its forms but the tree. It goes by the catalogue alone.
func ParseLspci(data []byte) ([]Adapter, error) {
	functions, unread := parseListing(text.Lines(data))
	if len(functions) == 0 && unread > 0 {
		return nil, errors.New("it does not look like lspci's output: no line starts with a PCI address such as 3b:00.0; try \"lspci -nn\"")
	}
	var adapters []Adapter
	for _, function := range functions {
		if adapter, ok := function.identify(); ok {
			adapters = append(adapters, adapter)
		}
	}
	return adapters, nil
}

func parseListing(lines []string) (functions []listed, unread int) {
	record := map[string]string{}
	for _, line := range lines {
		if match := functionLine.FindStringSubmatch(line); match != nil {
			functions = append(functions, parseFunction(match[1], match[2]))
		} else if match := recordLine.FindStringSubmatch(line); match != nil {
			// -vmm and -vm print one field a line; the latter calls the address "Device" too.
			tag, value := strings.ToLower(match[1]), match[2]
			switch {
			case onlySlot.MatchString(value):
				record = map[string]string{"slot": value}
			case tag == "device" && record["slot"] != "":
				functions, record = append(functions, fromFields(record["slot"], record["class"], record["vendor"], value)), map[string]string{}
			default:
				record[tag] = value
			}
		} else if rest := strings.TrimSpace(line); rest != "" && !strings.HasPrefix(rest, "#") {
			unread++
		}
	}
	return functions, unread
}

func parseFunction(address, rest string) listed {
	fields := quotedField.FindAllStringSubmatch(rest, 3)
	if len(fields) == 3 && strings.HasPrefix(rest, fields[0][0]) {
		return fromFields(address, fields[0][1], fields[1][1], fields[2][1])
	}
	function := listed{address: strings.ToLower(address), name: rest}
	if parts := classEnd.Split(rest, 2); len(parts) == 2 {
		function.class, function.name = parts[0], parts[1]
	}
	function.name = strings.Join(strings.Fields(trailer.ReplaceAllString(function.name, "")), " ")
	if ids := idPair.FindStringSubmatch(function.name); ids != nil {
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
	match := loneID.FindStringSubmatch(field)
	if match == nil {
		return "", field
	}
	return strings.ToLower(match[1]), strings.TrimSpace(strings.TrimSuffix(field, match[0]))
}
