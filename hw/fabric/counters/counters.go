// Package counters reads what a port has counted, and works out how that has grown. It never resets a counter.
package counters

import (
	"cmp"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/host"
)

// Kind is the sort of trouble that a counter tells of.
type Kind string

// The kinds, gravest first.
const (
	Flaps       Kind = "flaps"
	Errors      Kind = "errors"
	Drops       Kind = "drops"
	Retransmits Kind = "retransmits"
	Pauses      Kind = "pauses"
	Congestion  Kind = "congestion"
)

// Kinds lists them all, gravest first.
func Kinds() []Kind { return []Kind{Flaps, Errors, Drops, Retransmits, Pauses, Congestion} }

// Spec is a row of assets/counters.toml, which explains the fields.
type Spec struct {
	Kind     Kind   `toml:"kind"`
	Name     string `toml:"name"`
	File     string `toml:"file"`
	From     string `toml:"from"`
	StopsAt  uint64 `toml:"stops_at"`
	Inbound  bool   `toml:"inbound"`
	Exported bool   `toml:"exported"`
	Means    string `toml:"means"`
}

var table = assets.Table[struct {
	Counters []Spec        `toml:"counter"`
	Traffic  []trafficSpec `toml:"traffic"`
}]("counters.toml")

// Counter is one counter of one port.
type Counter struct {
	Spec
	// Interface is set for a counter of an Ethernet interface, and Path for one that has a file.
	Interface, Path string
}

// Of lists the counters that a port has. Those that only ethtool can tell are listed whether the driver has them or not.
func Of(s *hw.Survey, port hw.Port) (all []Counter) {
	files := map[string][]string{}
	has := func(file string) bool {
		dir := path.Dir(file)
		if _, isListed := files[dir]; !isListed {
			files[dir] = s.List(dir)
		}
		return slices.Contains(files[dir], path.Base(file))
	}
	interfaces := interfacesOf(s, port)
	for _, spec := range table().Counters {
		spec.Name = cmp.Or(spec.Name, path.Base(spec.File))
		if spec.From == "" && has(port.File(spec.File)) {
			all = append(all, Counter{Spec: spec, Path: port.File(spec.File)})
		}
		for _, name := range interfaces {
			if file := "/sys/class/net/" + name + "/" + spec.File; spec.From == "interface" && has(file) {
				all = append(all, Counter{spec, name, file})
			} else if spec.From == "ethtool" {
				all = append(all, Counter{Spec: spec, Interface: name})
			}
		}
	}
	return all
}

// interfacesOf names the Ethernet interfaces that have the port's cables.
func interfacesOf(s *hw.Survey, port hw.Port) []string {
	link, ok := s.LinkOf(port)
	if !ok || port.InfiniBand {
		return nil
	}
	// A card that has bonded its ports itself has one device for all the members.
	bond, _ := link.Bond()
	isOtherMember := func(other hw.Link) bool { return other.Carries(bond.Name) && other.Port.Name() != port.Name() }
	if len(bond.Below) > 0 && (bond.Name == link.Name || !slices.ContainsFunc(s.Links, isOtherMember)) {
		return bond.Below
	}
	return []string{link.Name}
}

// Key tells a counter from the others of its port.
func (c Counter) Key() string { return strings.TrimPrefix(c.Interface+"/"+c.Name, "/") }

// Read gives the values of those counters that can be read, by their keys.
func Read(view *host.View, counters []Counter) map[string]uint64 {
	values, statistics := map[string]uint64{}, map[string]map[string]uint64{}
	for _, c := range counters {
		if c.Path != "" {
			if value, err := strconv.ParseUint(view.Text(c.Path), 10, 64); err == nil {
				values[c.Key()] = value
			}
			continue
		}
		if _, isRead := statistics[c.Interface]; !isRead {
			statistics[c.Interface] = ofInterest(view.InterfaceStatistics(c.Interface))
		}
		if sum, found := sumOf(statistics[c.Interface], c.File); found {
			values[c.Key()] = sum
		}
	}
	return values
}

// ofInterest spares the patterns the thousands of statistics that a card keeps for its queues.
func ofInterest(statistics map[string]uint64) map[string]uint64 {
	maps.DeleteFunc(statistics, func(name string, _ uint64) bool { return !strings.Contains(name, "x_p") })
	return statistics
}

var patterns = sync.OnceValue(func() map[string]*regexp.Regexp {
	compiled := map[string]*regexp.Regexp{}
	for _, spec := range table().Counters {
		if spec.From == "ethtool" {
			compiled[spec.File] = regexp.MustCompile(spec.File)
		}
	}
	return compiled
})

func sumOf(statistics map[string]uint64, pattern string) (sum uint64, found bool) {
	for name, value := range statistics {
		if patterns()[pattern].MatchString(name) {
			sum, found = sum+value, true
		}
	}
	return sum, found
}

// IsFull reports whether a counter has reached the value at which it stops, and so can show no more growth.
func (s Spec) IsFull(value uint64) bool { return s.StopsAt > 0 && value == s.StopsAt }

// Growth is how much a counter has counted between two readings. One that has fallen has wrapped or been reset.
// After a reset, what it counted just before is lost, so the growth is only the least that it can be.
func (s Spec) Growth(before, now uint64) (growth uint64, wasReset bool) {
	const quarter = 1 << 30
	switch {
	case now >= before:
		return now - before, false
	case s.StopsAt == 0 && before <= math.MaxUint32 && before >= 3*quarter && now < quarter:
		return now + math.MaxUint32 + 1 - before, false
	}
	return now, true
}
