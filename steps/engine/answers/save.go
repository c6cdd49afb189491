// Package answers reads and writes the answers file, by the keys that the steps declare.
package answers

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// SavedPath is where a finished run leaves its answers for the next node.
const SavedPath = change.StateDir + "/answers.toml"

const formatVersion = 1

// Format spells the answers as a file for the next node. It leaves out those that belong to one node.
func Format(steps *catalog.Catalog, answers step.Answers) string {
	var file strings.Builder
	file.WriteString("# Answers for \"rdma-setup apply --answers FILE --yes\". A missing one takes the recommended choice.\n")
	fmt.Fprintf(&file, "version = %d\n", formatVersion)
	lastTable := ""
	for _, key := range steps.Keys() {
		values, given := answers[key.Name]
		isList := key.Type() == step.ListValue
		if !given || key.PerNode || !isList && len(values) == 0 {
			continue
		}
		table, name, _ := strings.Cut(key.Name, ".")
		if table != lastTable {
			lastTable = table
			fmt.Fprintf(&file, "\n[%s]\n", table)
		}
		quoted := make([]string, len(values))
		for i, value := range values {
			quoted[i] = strconv.Quote(value)
		}
		value := strings.Join(quoted, ", ")
		if isList {
			value = "[" + value + "]"
		}
		fmt.Fprintf(&file, "# %s\n%s = %s\n", key.About, name, value)
	}
	return file.String()
}

// Save writes the answers for the next node.
func Save(steps *catalog.Catalog, machine *host.Machine, answers step.Answers) error {
	return machine.WriteFile(SavedPath, []byte(Format(steps, answers)), 0o644)
}

// Chosen leaves out the answers of the optional steps that are not chosen, since those would ask for them.
func Chosen(steps *catalog.Catalog, answers step.Answers) step.Answers {
	optional, chosen := steps.Optional(), maps.Clone(answers)
	maps.DeleteFunc(chosen, func(key string, _ []string) bool {
		name := catalog.StepOf(key)
		return slices.Contains(optional, name) && !slices.Contains(answers[step.OptionalKey], name)
	})
	return chosen
}

// Saved reads the answers that this machine has saved for the next node. There may be none.
func Saved(steps *catalog.Catalog, view *host.View) (step.Answers, error) {
	data, err := view.Read(SavedPath)
	if err != nil {
		return step.Answers{}, nil
	}
	if err := view.CheckTrusted(SavedPath); err != nil {
		return nil, err
	}
	return Parse(steps, data)
}
