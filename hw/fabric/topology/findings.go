package topology

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
)

// Finding is something that is wrong with a fabric.
type Finding struct {
	check.Finding
	// Link is the cable that it is about, if it is about one.
	Link *Link `json:"link,omitempty"`
}

// CodeErrors is the code of a cable that has counted errors.
const CodeErrors = "fabric.link-errors"

// The kinds of finding, each with all but what was observed.
var (
	narrow = kind("fabric.link-narrow", check.Warn, "A link that has lost lanes slows every job whose traffic crosses it.",
		"Seat the cable again at both ends, or replace it.")
	slow = kind("fabric.link-slow", check.Warn, "A link falls back to a lower speed when its cable is bad, or of an older kind.",
		"Unless that card or cable is meant to be slower, seat it again or replace it.")
	stuck = kind("fabric.link-stuck", check.Fail, "A link carries no data until the subnet manager has made it Active.",
		"Look for that port in the manager's log, and restart the manager.")
	loop = kind("fabric.link-loop", check.Warn, "Such a cable carries nothing, and was probably meant for another switch.",
		"Take it out, or plug one end in where it belongs.")
	incomplete = kind("fabric.sweep-incomplete", check.Warn, "What lies behind a port that does not answer is missing from the map.",
		"A route lists the ports by which it leaves each node, from this one on. Reset or recable what is at its end.")
	twin = kind("fabric.duplicate", check.Fail, "Traffic for one of the two goes to the other.",
		"Give one of them a GUID of its own, with the maker's firmware tool.")
	sameName = kind("fabric.name-shared", check.Warn, "Plans, Slurm's topology and these findings tell adapters apart by their names.",
		"Give each node a host name of its own, and start rdma-ndd there.")
	erring = kind(CodeErrors, check.Warn, "Damaged packets and lost links come from a bad cable or a dirty connector.",
		"Clean and seat the cable again, or replace it.")
	missing = kind("fabric.link-missing", check.Fail, "A node without its cable is cut off, and the uplinks that remain carry more.",
		"See that both ends are plugged in and switched on. If it is meant to be gone, save the map again.")
	moved = kind("fabric.link-moved", check.Warn, "Slurm's topology, and the balance of rails and uplinks, go by where each cable was.",
		"Plug it back. If it is meant to be there, save the map again.")
	added = kind("fabric.link-new", check.Info, "It is not watched until it is in the saved map.",
		"If it is meant to be there, save the map again.")
	uneven = kind("fabric.uplinks-uneven", check.Warn,
		"Routing spreads traffic as if all paths were alike, so the thinnest one sets the pace.",
		"Look for a cable that is out or in the wrong switch.")
	oversubscribed = kind("fabric.oversubscribed", check.Info,
		"When all of a switch's nodes talk to other switches at once, they share its uplinks.",
		"Nothing, if the fabric was designed so. Slurm's topology.conf keeps jobs under one switch where it can.")
	misplaced = kind("fabric.rail-misplaced", check.Warn,
		"Traffic between like rails is meant to stay on one switch. A rail that is elsewhere sends it through the spines.",
		"Move the cable.")
)

func kind(code string, severity check.Severity, why, fix string) check.Finding {
	return check.Finding{Code: code, Severity: severity, Why: why, Fix: fix}
}

// Kinds lists the kinds of finding, for the manual.
func Kinds() []check.Finding {
	return []check.Finding{narrow, slow, stuck, loop, incomplete, twin, sameName, erring,
		missing, moved, added, uneven, oversubscribed, misplaced}
}

func about(kind check.Finding, link Link, format string, args ...any) Finding {
	kind.Subject, kind.Observed = link.String(), "The cable from "+link.String()+" "+fmt.Sprintf(format, args...)
	return Finding{kind, &link}
}

// Judge says what is wrong with a fabric, worst first. The saved map may be nil.
func (m *Map) Judge(saved *Map) []Finding {
	earlier := map[string]Link{}
	if saved != nil {
		for _, link := range saved.Links {
			earlier[link.key()] = link
		}
	}
	hubs := m.Hubs()
	findings := slices.Concat(m.judgeSweep(), m.changesSince(saved), JudgeStates(m.Links), m.judgeRates(earlier),
		m.judgeErrors(saved, earlier), judgeUplinks(hubs), m.judgeRails(hubs))
	WorstFirst(findings)
	return findings
}

// WorstFirst puts findings in order.
func WorstFirst(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Severity.Rank() - b.Severity.Rank() })
}

// LostLanes reports whether a link is narrower than any is built. Two lanes are by design on the split cables of HDR and later,
// and one on XDR, where each plane is a link of its own.
func LostLanes(width int, speed string) bool {
	return width == 1 && speed != "XDR" || width == 2 && !slices.Contains([]string{"HDR", "NDR", "XDR"}, speed)
}

// class is shared by the links that ought to run alike: those between the same kinds and models of node.
func (m *Map) class(link Link) string {
	a, b := m.Node(link.A.GUID), m.Node(link.B.GUID)
	return string(a.Kind) + a.Model + string(b.Kind) + b.Model
}

func (m *Map) judgeRates(earlier map[string]Link) (findings []Finding) {
	widths, speedsOf, sizes := map[string]map[int]int{}, map[string]map[int]int{}, map[string]int{}
	fastestAt := map[string]int{}
	for _, link := range m.Links {
		for _, guid := range []string{link.A.GUID, link.B.GUID} {
			fastestAt[guid] = max(fastestAt[guid], slices.Index(speeds, link.Speed))
		}
		class := m.class(link)
		sizes[class]++
		if widths[class] == nil {
			widths[class], speedsOf[class] = map[int]int{}, map[int]int{}
		}
		widths[class][link.Width]++
		speedsOf[class][slices.Index(speeds, link.Speed)]++
	}
	for _, link := range m.Links {
		class, speed := m.class(link), slices.Index(speeds, link.Speed)
		before, wasThere := earlier[link.key()]
		usualWidth, usualSpeed := commonest(widths[class]), commonest(speedsOf[class])
		// Many that are alike were bought so. Only the odd ones out are faults.
		isRare := func(count int) bool { return count == 1 || 4*count <= sizes[class] }
		switch {
		case m.Node(link.B.GUID).IsBuiltIn(), link.CouldBe != "": // its ports have told better
		case wasThere && link.Width > 0 && link.Width < before.Width:
			findings = append(findings, about(narrow, link, "runs at %s, and ran at %s in the saved map.", link.Rate(), before.Rate()))
		case wasThere && link.Gbps > 0 && link.Gbps < before.Gbps:
			findings = append(findings, about(slow, link, "runs at %s, and ran at %s in the saved map.", link.Rate(), before.Rate()))
		case LostLanes(link.Width, link.Speed),
			link.Width > 0 && link.Width < usualWidth && m.Node(link.B.GUID).Kind == Switch && isRare(widths[class][link.Width]):
			findings = append(findings, about(narrow, link, "has lost lanes: it runs at %s.", link.Rate()))
		case speed >= 0 && speed < usualSpeed:
			finding := about(slow, link, "runs at %s, and most like it at %s.", link.Speed, speeds[usualSpeed])
			if !isRare(speedsOf[class][speed]) {
				finding.Severity = check.Info
			}
			findings = append(findings, finding)
		// SDR is what a link falls back to when it can train at nothing else.
		case link.Speed == "SDR" && fastestAt[link.A.GUID] > slices.Index(speeds, "DDR"):
			fastest := speeds[fastestAt[link.A.GUID]]
			findings = append(findings, about(slow, link, "runs at SDR, the lowest speed, on a switch that does %s.", fastest))
		}
	}
	return findings
}

// judgeErrors goes by growth. Counts with nothing to compare them with may be from cabling day, and are only mentioned.
func (m *Map) judgeErrors(saved *Map, earlier map[string]Link) (findings []Finding) {
	for _, link := range m.Links {
		before, compares := earlier[link.key()]
		compares = compares && saved.Counted
		var grown []string
		severity := check.Info
		for _, end := range []End{link.A, link.B} {
			old := before.A.Errors
			if before.B.key() == end.key() {
				old = before.B.Errors
			}
			for _, name := range slices.Sorted(maps.Keys(end.Errors)) {
				growth := end.Errors[name] - old[name]
				if growth < 0 {
					growth = end.Errors[name] // somebody has cleared it
				}
				if growth > 0 {
					grown = append(grown, fmt.Sprintf("%d of %s at %s", growth, name, end.Name))
				}
				// A node's reboot takes its link down, which says nothing of the cable.
				const fewDrops = 2
				if growth > 0 && compares && (name != "LinkDownedCounter" || growth > fewDrops) {
					severity = check.Warn
				}
			}
		}
		if len(grown) == 0 {
			continue
		}
		finding := about(erring, link, "has counted %s since the map was saved.", text.List(grown, "and"))
		if !compares {
			finding = about(erring, link, "has counted %s, which may be old.", text.List(grown, "and"))
			finding.Fix = "Save the map, and look again later: only a count that grows is a fault."
		}
		finding.Severity = severity
		findings = append(findings, finding)
	}
	return findings
}

// ByLink groups findings by their cable. The function that it returns finds those of one.
func ByLink(findings []Finding) func(Link) []Finding {
	byKey := map[string][]Finding{}
	for _, f := range findings {
		if f.Link != nil {
			byKey[f.Link.key()] = append(byKey[f.Link.key()], f)
		}
	}
	return func(link Link) []Finding { return byKey[link.key()] }
}

// Word is the finding's kind in one word, such as "narrow".
func (f Finding) Word() string { return f.Code[strings.LastIndexAny(f.Code, ".-")+1:] }
