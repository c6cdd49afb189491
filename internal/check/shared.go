package check

import "slices"

// Shared is a finding that some nodes have in common.
type Shared struct {
	Finding
	Nodes []string
}

// Fold gathers nodes' findings by their codes, since the details name each node's own ports and counts.
// Of each code, the first node's are kept.
func Fold(nodes []string, findingsOf func(i int) []Finding) (shared []Shared) {
	type kind struct {
		code     string
		severity Severity
	}
	having := map[kind][]string{}
	for i, node := range nodes {
		for _, finding := range findingsOf(i) {
			key := kind{finding.Code, finding.Severity}
			if len(having[key]) == 0 || having[key][0] == node {
				shared = append(shared, Shared{Finding: finding})
			}
			having[key] = append(having[key], node)
		}
	}
	for i, finding := range shared {
		shared[i].Nodes = slices.Compact(slices.Clone(having[kind{finding.Code, finding.Severity}]))
	}
	return shared
}
