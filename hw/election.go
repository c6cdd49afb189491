package hw

import (
	"cmp"
	"slices"
)

// kind is a set of like ports.
type kind struct {
	members    []candidate
	infiniBand bool
	// gbps is the speed of its fastest link, or of its card if it has no link.
	gbps    float64
	topGbps float64
}

func (k kind) count(is func(candidate) bool) int {
	n := 0
	for _, c := range k.members {
		if is(c) {
			n++
		}
	}
	return n
}

func (k kind) has(is func(candidate) bool) bool { return slices.ContainsFunc(k.members, is) }

func isLinked(c candidate) bool { return c.linked }

// inUse means that somebody has meant the port to work.
func inUse(c candidate) bool { return c.linked || c.configured || c.wasRail || c.lostLink }

// leadsOutside marks a port that is the management port if there is a fabric beside it.
func leadsOutside(c candidate) bool { return c.defaultRoute || c.onlyWayIn && !c.wasRail }

// elect gives every candidate its role.
func elect(candidates []candidate) map[string]Placement {
	placed := map[string]Placement{}
	var outward, others, chosen []candidate
	for _, c := range candidates {
		switch {
		case c.settled.Role != "":
			placed[c.name] = c.settled
			if c.settled.Role == Fabric {
				chosen = append(chosen, c)
			}
		case leadsOutside(c):
			outward = append(outward, c)
		default:
			others = append(others, c)
		}
	}
	kinds := sortIntoKinds(others)
	best, doubtful := bestKind(kinds, outward)
	// What the admin has called the fabric is not joined by something slower.
	if best >= 0 && slices.ContainsFunc(chosen, func(c candidate) bool { return cmp.Or(c.gbps, c.topGbps) > kinds[best].gbps }) {
		best = -1
	}
	for i, k := range kinds {
		for _, c := range k.members {
			if i == best {
				placed[c.name] = placeInFabric(c, k)
			} else {
				placed[c.name] = placeBesideFabric(c)
			}
		}
	}
	for _, c := range outward {
		placed[c.name] = placeOutward(c, best >= 0 || len(chosen) > 0)
	}
	if doubtful && len(chosen) == 0 {
		for name, placement := range placed {
			placement.Doubtful = placement.Doubtful || placement.Role == Fabric
			placed[name] = placement
		}
	}
	return placed
}

// sortIntoKinds joins the ports of one model, and then the models that run at one speed.
func sortIntoKinds(candidates []candidate) []kind {
	var models []kind
	for _, c := range candidates {
		i := slices.IndexFunc(models, func(k kind) bool {
			first := k.members[0]
			sameBoard := first.board == c.board || first.noDevice || c.noDevice
			return first.infiniBand == c.infiniBand && first.software == c.software && first.model == c.model && sameBoard
		})
		if i < 0 {
			i, models = len(models), append(models, kind{infiniBand: c.infiniBand})
		}
		models[i].members = append(models[i].members, c)
		models[i].gbps, models[i].topGbps = max(models[i].gbps, c.gbps), max(models[i].topGbps, c.topGbps, c.gbps)
	}
	var kinds []kind
	for _, m := range models {
		if !m.has(isLinked) {
			m.gbps = m.topGbps
		}
		i := slices.IndexFunc(kinds, func(k kind) bool { return k.infiniBand == m.infiniBand && k.gbps == m.gbps && m.gbps > 0 })
		if i < 0 {
			kinds = append(kinds, m)
		} else {
			kinds[i].members, kinds[i].topGbps = append(kinds[i].members, m.members...), max(kinds[i].topGbps, m.topGbps)
		}
	}
	return kinds
}

// bestKind finds the fabric among the kinds. It is -1 if only the ports that lead outside can be it.
func bestKind(kinds []kind, outward []candidate) (best int, doubtful bool) {
	var contenders []int
	for i, k := range kinds {
		if k.has(inUse) || worthCabling(k, kinds, outward) {
			contenders = append(contenders, i)
		}
	}
	if len(contenders) == 0 {
		return -1, false
	}
	slices.SortStableFunc(contenders, func(a, b int) int { return compareKinds(kinds[b], kinds[a]) })
	winner := kinds[contenders[0]]
	// Nobody fits InfiniBand for a side job, so it is the fabric even beside a faster way to the outside.
	if slices.ContainsFunc(outward, func(c candidate) bool { return c.gbps > winner.gbps && (c.infiniBand || !winner.infiniBand) }) &&
		!winner.has(func(c candidate) bool { return c.wasRail }) {
		return -1, winner.has(isLinked)
	}
	if len(contenders) > 1 {
		second := kinds[contenders[1]]
		doubtful = second.gbps == winner.gbps && second.count(isLinked) == winner.count(isLinked)
	}
	return contenders[0], doubtful
}

func compareKinds(a, b kind) int {
	oneIf := func(holds bool) int {
		if holds {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(a.gbps, b.gbps), a.count(hasDevice)-b.count(hasDevice), oneIf(a.infiniBand)-oneIf(b.infiniBand))
}

func hasDevice(c candidate) bool { return !c.noDevice }

// worthCabling reports whether a kind with no link at all was surely meant to be the fabric: it beats all that does work.
func worthCabling(idle kind, kinds []kind, outward []candidate) bool {
	onWorkingCard := func(c candidate) bool {
		isBeside := func(other candidate) bool { return other.linked && other.slot != "" && other.slot == c.slot }
		return slices.ContainsFunc(outward, isBeside) || slices.ContainsFunc(kinds, func(k kind) bool { return k.has(isBeside) })
	}
	if idle.count(onWorkingCard) == len(idle.members) {
		return false
	}
	for _, k := range kinds {
		outnumbers := idle.infiniBand && idle.topGbps == k.topGbps && len(idle.members) > len(k.members)
		if k.has(isLinked) && idle.topGbps <= k.topGbps && !outnumbers {
			return false
		}
	}
	return !slices.ContainsFunc(outward, func(c candidate) bool {
		if idle.infiniBand && !c.infiniBand {
			return false
		}
		if idle.members[0].model == c.model {
			return idle.count(hasDevice) < manyIdle
		}
		return idle.topGbps <= c.gbps
	})
}

// manyIdle is how many ports it takes to rule out that they are only second ports and a card in reserve.
const manyIdle = 4

// placeInFabric places one of the best kind's ports.
func placeInFabric(c candidate, k kind) Placement {
	rail := func(reason string) Placement { return Placement{Role: Fabric, Reason: reason} }
	idle := k.count(func(c candidate) bool { return !c.linked })
	switch {
	case c.linked && c.gbps < k.gbps && !c.wasRail && isSlowByDesign(c, k):
		return Placement{Role: Secondary, Reason: "is slower than the fabric", Doubtful: c.board == ""}
	case c.linked && c.gbps < k.gbps:
		return rail("is the same card as the fastest ports")
	case c.linked && c.software:
		return rail("is a software device off the default route")
	case c.linked && k.count(isLinked) == 1:
		return rail("is the fastest port that leads out of this node")
	case c.linked:
		placement := rail("is one of the fastest ports")
		placement.Doubtful = c.ssh && !c.wasRail
		return placement
	case c.wasRail:
		return rail("was in the fabric at the last set-up")
	case c.configured:
		return rail("is configured for use")
	case c.lostLink:
		return rail("has had a link since the boot")
	case !k.has(inUse):
		return rail("is on the best kind of card here")
	case 2*idle < len(k.members):
		return rail("is like the fabric's ports, and most of those have a link")
	case idle >= manyIdle && 2*idle > len(k.members):
		return rail("is one of more idle ports than a node has spare")
	}
	placement := placeBesideFabric(c)
	placement.Doubtful = c.switchedOff
	return placement
}

// isSlowByDesign tells a second network on like cards from rails that have fallen back to a lower speed.
// It takes several ports at one speed to make a network. Where the boards are known to be the same, it takes half.
func isSlowByDesign(c candidate, k kind) bool {
	peers := k.count(func(other candidate) bool { return other.linked && other.gbps == c.gbps })
	return !c.oneLane && peers > 1 && (c.board == "" || 2*peers >= k.count(isLinked))
}

func placeBesideFabric(c candidate) Placement {
	switch {
	case c.wasRail:
		return Placement{Role: Fabric, Reason: "was in the fabric at the last set-up"}
	case c.underDefault:
		return Placement{Role: Management, Reason: "carries the default route"}
	case c.ssh:
		return Placement{Role: Management, Reason: "carries an ssh session"}
	case c.linked:
		return Placement{Role: Secondary, Reason: "works, and is not of the fastest kind"}
	case c.configured:
		return Placement{Role: Secondary, Reason: "is configured, and is not of the fastest kind"}
	case c.noDevice:
		return Placement{Role: Spare, Reason: "has no RDMA device, and is no faster than what works"}
	case c.switchedOff:
		return Placement{Role: Spare, Reason: "is switched off, and has no address"}
	}
	return Placement{Role: Spare, Reason: "has no link, and nothing says that it ever had one"}
}

func placeOutward(c candidate, besideFabric bool) Placement {
	carries := "carries the default route"
	if !c.defaultRoute {
		carries = "carries an ssh session"
	}
	if besideFabric {
		return Placement{Role: Management, Reason: carries}
	}
	return Placement{Role: Fabric, Reason: "is the best port here, though it " + carries}
}
