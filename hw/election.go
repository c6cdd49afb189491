package hw

import (
	"cmp"
	"log/slog"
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
func elect(candidates []candidate) map[string]Assignment {
	placed := map[string]Assignment{}
	var outward, others, chosen []candidate
	for _, c := range candidates {
		c.log()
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
	slog.Debug("the fabric among the kinds of port", "kind", best, "doubtful", doubtful)
	// What the admin has called the fabric is not joined by something slower.
	if best >= 0 && slices.ContainsFunc(chosen, func(c candidate) bool { return cmp.Or(c.gbps, c.topGbps) > kinds[best].gbps }) {
		slog.Debug("that kind is slower than a port which the admin has called the fabric")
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
	for _, c := range candidates {
		slog.Debug("role", "port", c.name, "role", placed[c.name].Role, "reason", placed[c.name].Reason)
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
		isUsed := k.has(inUse)
		contends := isUsed || worthCabling(k, kinds, outward)
		slog.Debug("a kind of port", "kind", i, "first", k.members[0].name, "ports", len(k.members), "gbps", k.gbps,
			"in_use", isUsed, "may_be_fabric", contends)
		if contends {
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
		slog.Debug("a port that leads outside is faster than the best kind", "kind", contenders[0])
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
	return !slices.ContainsFunc(outward, func(c candidate) bool { return makesSpare(c, idle) })
}

// makesSpare reports whether the port that leads outside is a likelier fabric than a kind with no link.
func makesSpare(outward candidate, idle kind) bool {
	switch {
	case idle.infiniBand && !outward.infiniBand:
		return false
	case idle.members[0].model == outward.model:
		return idle.count(hasDevice) < manyIdle
	}
	return idle.topGbps <= outward.gbps
}
