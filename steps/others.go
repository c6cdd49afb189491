package steps

import (
	"net/netip"
	"slices"

	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/workshop"
	"rdma-setup/kernel"
	"rdma-setup/userspace"
)

// SavedAnswers reads the answers that this machine has saved for the next node. There may be none.
func SavedAnswers(view *host.View) (Answers, error) {
	data, err := view.Read(answersPath)
	if err != nil {
		return Answers{}, nil
	}
	if err := view.CheckTrusted(answersPath); err != nil {
		return nil, err
	}
	return ParseAnswers(data)
}

// ForOtherNodes leaves out what belongs to one node, and names what has been built here in place of building it again.
func ForOtherNodes(view *host.View, given Answers) Answers {
	answers := Answers{}
	for _, k := range keys() {
		if values, ok := given[k.name]; ok && !k.perNode {
			answers[k.name] = slices.Clone(values)
		}
	}
	base := workshop.SystemBase
	if modules := kernel.BuiltModules(view); len(modules) > 0 {
		answers[keyModules] = modules
	}
	if image := kernel.BuiltImage(view, base); image != "" && first(answers[keyRoute]) == routeKernel {
		answers[KeyImage] = []string{image}
	}
	if specs, ok := answers[keyBuild]; ok {
		answers[keyBuild] = slices.DeleteFunc(specs, func(spec string) bool {
			project, _ := userspace.ParseProject(spec) // it was vetted as it was read
			built := userspace.InstalledArtifact(view, base, project.Name)
			if built != "" {
				answers[keyBuilt] = append(answers[keyBuilt], string(built))
			}
			return built != ""
		})
	}
	return answers
}

var builtFileKeys = []string{keyModules, KeyImage, keyBuilt}

// Relocate replaces the name of each built file that the answers name.
func (a Answers) Relocate(move func(file string) string) {
	for _, name := range builtFileKeys {
		for i, file := range a[name] {
			if file != "" {
				a[name][i] = move(file)
			}
		}
	}
}

// AddressAnswers gives a node its address.
func AddressAnswers(address netip.Prefix) Answers { return Answers{keyAddress: {address.String()}} }

// Address is the one that the answers give, or "".
func (a Answers) Address() string { return first(a[keyAddress]) }

// ManagerAnswers has a node run the master subnet manager, or a standby, on the ports with the given GUIDs.
func ManagerAnswers(standby bool, ports []string) Answers {
	return Answers{keyManager: {map[bool]string{false: managerHere, true: managerStandby}[standby]}, keyPorts: ports}
}
