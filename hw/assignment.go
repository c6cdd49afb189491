package hw

// These give one candidate its role and the reason, once the election has found the kind that is the fabric.

// manyIdle is how many ports it takes to rule out that they are only second ports and a card in reserve.
const manyIdle = 4

// placeInFabric places one of the best kind's ports.
func placeInFabric(c candidate, k kind) Assignment {
	rail := func(reason string) Assignment { return Assignment{Role: Fabric, Reason: reason} }
	idle := k.count(func(c candidate) bool { return !c.linked })
	switch {
	case c.linked && c.gbps < k.gbps && !c.wasRail && isSlowByDesign(c, k):
		return Assignment{Role: Secondary, Reason: "is slower than the fabric", Doubtful: c.board == ""}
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

func placeBesideFabric(c candidate) Assignment {
	switch {
	case c.wasRail:
		return Assignment{Role: Fabric, Reason: "was in the fabric at the last set-up"}
	case c.underDefault:
		return Assignment{Role: Management, Reason: "carries the default route"}
	case c.ssh:
		return Assignment{Role: Management, Reason: "carries an ssh session"}
	case c.linked:
		return Assignment{Role: Secondary, Reason: "works, and is not of the fastest kind"}
	case c.configured:
		return Assignment{Role: Secondary, Reason: "is configured, and is not of the fastest kind"}
	case c.noDevice:
		return Assignment{Role: Spare, Reason: "has no RDMA device, and is no faster than what works"}
	case c.switchedOff:
		return Assignment{Role: Spare, Reason: "is switched off, and has no address"}
	}
	return Assignment{Role: Spare, Reason: "has no link, and nothing says that it ever had one"}
}

func placeOutward(c candidate, besideFabric bool) Assignment {
	carries := "carries the default route"
	if !c.defaultRoute {
		carries = "carries an ssh session"
	}
	if besideFabric {
		return Assignment{Role: Management, Reason: carries}
	}
	return Assignment{Role: Fabric, Reason: "is the best port here, though it " + carries}
}
