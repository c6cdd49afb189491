package answers

import (
	"slices"

	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// WithoutPerNode copies the answers that hold for any node.
func WithoutPerNode(steps *catalog.Catalog, given step.Answers) step.Answers {
	answers := step.Answers{}
	for _, key := range steps.Keys() {
		if values, ok := given[key.Name]; ok && !key.PerNode {
			answers[key.Name] = slices.Clone(values)
		}
	}
	return answers
}

// ForOtherNodes leaves out what belongs to one node, and names what has been built here in place of building it again.
func ForOtherNodes(steps *catalog.Catalog, view *host.View, given step.Answers) step.Answers {
	answers := WithoutPerNode(steps, given)
	for _, s := range steps.Steps {
		if s.Cluster.Share != nil {
			s.Cluster.Share(host.Confine(view, s.Queries, nil), answers)
		}
	}
	return answers
}

// Relocate replaces the name of each built file that the answers name.
func Relocate(steps *catalog.Catalog, answers step.Answers, move func(file string) string) {
	for _, key := range steps.KeysWith(step.BuiltFiles) {
		for i, file := range answers[key.Name] {
			if file != "" {
				answers[key.Name][i] = move(file)
			}
		}
	}
}

// AskedFor lists the optional steps that the answers ask for: by naming them, or by answering any of their questions.
func AskedFor(steps *catalog.Catalog, answers step.Answers) []string {
	return steps.NamesWhere(func(s step.Step) bool {
		answered := slices.ContainsFunc(s.Keys, func(key step.Key) bool { return answers[key.Info().Name] != nil })
		return s.Optional && (answered || slices.Contains(answers[step.OptionalKey], s.Name))
	})
}
