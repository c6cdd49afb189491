package cluster

import (
	"slices"
)

// Pair is two nodes that are measured against each other. The first runs the client.
type Pair [2]string

// quickRounds lets each node meet at least three others, which is enough to tell it from a bad partner.
const quickRounds = 4

// Rounds pairs every node with every other, in the fewest rounds in which none is in two pairs at once.
// A quick schedule keeps only a few rounds, spread over the whole.
func Rounds(nodes []string, quick bool) [][]Pair {
	// One seat stays put and the others turn past it. With an odd number, that seat is empty.
	turning := len(nodes) - 1 + len(nodes)%2
	count := turning
	if len(nodes) < 2 {
		count = 0
	} else if quick {
		count = min(count, quickRounds)
	}
	rounds := make([][]Pair, count)
	for i := range rounds {
		turn := i * turning / count
		rounds[i] = make([]Pair, 0, len(nodes)/2)
		if len(nodes)%2 == 0 {
			rounds[i] = append(rounds[i], Pair{nodes[turn], nodes[turning]})
		}
		for seat := 1; seat <= turning/2; seat++ {
			a, b := (turn+seat)%turning, (turn-seat+turning)%turning
			rounds[i] = append(rounds[i], Pair{nodes[min(a, b)], nodes[max(a, b)]})
		}
	}
	return rounds
}

// roundsOf arranges chosen pairs so that no node is in two at once.
func roundsOf(pairs []Pair) [][]Pair {
	var rounds [][]Pair
	free := map[string]int{} // the first round in which each node has nothing to do
	for _, pair := range pairs {
		round := max(free[pair[0]], free[pair[1]])
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round], free[pair[0]], free[pair[1]] = append(rounds[round], pair), round+1, round+1
	}
	return rounds
}

// RoundsWith pairs each newcomer with every other node. A quick schedule gives each only a few partners.
func RoundsWith(nodes, newcomers []string, quick bool) [][]Pair {
	if newcomers == nil {
		return Rounds(nodes, quick)
	}
	var pairs []Pair
	for i, newcomer := range newcomers {
		// Each starts at another partner, so that they can be measured at once.
		others := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return slices.Contains(newcomers[:i+1], node) })
		for n := range others {
			if slices.Contains(nodes, newcomer) && (!quick || n < quickRounds) {
				pairs = append(pairs, Pair{others[(n+i)%len(others)], newcomer})
			}
		}
	}
	return roundsOf(pairs)
}
