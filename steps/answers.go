package steps

import (
	"net/netip"

	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/step"
	"rdma-setup/steps/subnet"
)

// Answers holds what was chosen, under keys such as "kernel.features". A single value is a list of one.
type Answers map[string][]string

// ParseAnswers reads an answers file. Its error names every wrong key and value, each with its line.
func ParseAnswers(data []byte) (Answers, error) {
	parsed, err := answers.Parse(builtIn(), data)
	return Answers(parsed), err
}

// SavedAnswers reads the answers that this machine has saved for the next node. There may be none.
func SavedAnswers(view *host.View) (Answers, error) {
	saved, err := answers.Saved(builtIn(), view)
	return Answers(saved), err
}

// ForOtherNodes leaves out what belongs to one node, and names what has been built here in place of building it again.
func ForOtherNodes(view *host.View, given Answers) Answers {
	return Answers(answers.ForOtherNodes(builtIn(), view, step.Answers(given)))
}

// Relocate replaces the name of each built file that the answers name.
func (a Answers) Relocate(move func(file string) string) {
	answers.Relocate(builtIn(), step.Answers(a), move)
}

// AddressAnswers gives a node its address.
func AddressAnswers(address netip.Prefix) Answers {
	return Answers(builtIn().AnswerFor(step.NodeAddress, address.String()))
}

// Address is the one that the answers give, or "".
func (a Answers) Address() string { return step.First(a[builtIn().KeysWith(step.NodeAddress)[0].Name]) }

// ManagerAnswers has a node run the master subnet manager, or a standby, on the ports with the given GUIDs.
func ManagerAnswers(standby bool, ports []string) Answers {
	return Answers(subnet.ManagerAnswers(standby, ports))
}
