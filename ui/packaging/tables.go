package main

import (
	"slices"
	"strings"

	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// madeTable finds a table that a page leaves to "make docs", by the comment above it.
var madeTable = lazy.Regexp(`(?m)^(<!-- make docs: (\w+) -->\n\n)(\|.*\n)*`)

// fillTables writes the tables of steps, keys and risks into a page.
func fillTables(page string, steps *catalog.Catalog) string {
	tables := map[string]string{"steps": stepsTable(steps), "keys": keysTable(steps), "risks": risksTable(steps)}
	return madeTable().ReplaceAllStringFunc(page, func(old string) string {
		match := madeTable().FindStringSubmatch(old)
		return match[1] + tables[match[2]]
	})
}

func stepsTable(steps *catalog.Catalog) string {
	var rows [][]string
	for _, s := range steps.Steps {
		purpose, inCluster := text.Capitalise(s.Purpose), "On every node"
		if s.Optional {
			purpose += " (optional)"
		}
		if s.Cluster.Placement != nil {
			inCluster = "On the nodes that it chooses"
		} else if s.Measures {
			inCluster = "Between pairs of nodes"
		}
		rows = append(rows, []string{code(s.Name), purpose, codes(s.Needs), inCluster})
	}
	return table([]string{"Step", "Purpose", "Needs", "In a cluster"}, rows)
}

func keysTable(steps *catalog.Catalog) string {
	var rows [][]string
	for _, key := range steps.Keys() {
		if key.IsScratch() {
			continue
		}
		meaning := text.Sentence(key.About)
		if key.PerNode {
			meaning += " Per node."
		}
		fallback := key.Default
		if fallback == "" {
			fallback = "None"
		}
		rows = append(rows, []string{code(key.Name), meaning, values(key), fallback})
	}
	return table([]string{"Key", "Means", "Values", "When missing"}, rows)
}

func values(key step.KeyInfo) string {
	switch {
	case key.Type() == step.ListValue && key.Allowed != nil:
		return "A list of " + codes(key.Allowed)
	case key.Type() == step.ListValue:
		return "A list"
	case key.Allowed != nil:
		return codes(key.Allowed)
	case key.Type() == step.NumberValue:
		return "A number"
	}
	return "Text"
}

func risksTable(steps *catalog.Catalog) string {
	var rows [][]string
	for _, risk := range slices.Concat(steps.Risks(), steps.UndoRisks()) {
		// A risk of a change can be one of its undo too.
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[0] == code(risk.Name) }) {
			rows = append(rows, []string{code(risk.Name), risk.Warning})
		}
	}
	return table([]string{"Name", "Means"}, rows)
}

func table(heading []string, rows [][]string) string {
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	markdown := line(heading) + strings.Repeat("|---", len(heading)) + "|\n"
	for _, row := range rows {
		markdown += line(row)
	}
	return markdown
}

func code(word string) string { return "`" + word + "`" }

func codes(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return code(strings.Join(words, "`, `"))
}
