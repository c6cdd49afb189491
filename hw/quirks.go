package hw

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

// quirk is a row of assets/machines.toml, which explains the fields.
type quirk struct {
	Name      string            `toml:"name"`
	Firmware  string            `toml:"firmware"`
	File      string            `toml:"file"`
	Container bool              `toml:"container"`
	Mentioned string            `toml:"mentioned"`
	Adapters  int               `toml:"adapters"`
	Kind      string            `toml:"kind"`
	Harmless  []string          `toml:"harmless"`
	Never     []string          `toml:"never"`
	Fixes     map[string]string `toml:"fixes"`
}

var machines = assets.Table[struct {
	Quirks []quirk `toml:"machine"`
}]("machines.toml")

// Quirks is what sets a kind of machine apart from the usual server.
type Quirks struct{ fitting []quirk }

// QuirksOf finds the quirks of a machine.
func QuirksOf(view *host.View) Quirks {
	firmware := ""
	for _, file := range []string{"sys_vendor", "product_family", "product_name", "board_name"} {
		firmware += view.Text("/sys/class/dmi/id/"+file) + "\n"
	}
	return quirksWhere(func(q quirk) bool {
		return q.Container && view.Container() != "" || q.File != "" && view.Exists(q.File) || finds(q.Firmware, firmware)
	})
}

// QuirksMentioned finds the quirks of the machine that a paste comes from, as far as it gives that away.
func QuirksMentioned(paste string) Quirks {
	return quirksWhere(func(q quirk) bool { return finds(q.Mentioned, paste) })
}

func finds(pattern, words string) bool {
	return pattern != "" && regexp.MustCompile("(?i)"+pattern).MatchString(words)
}

func quirksWhere(fits func(quirk) bool) Quirks {
	return Quirks{slices.DeleteFunc(slices.Clone(machines().Quirks), func(q quirk) bool { return !fits(q) })}
}

// Fix is the machine's own advice for a finding code, or "".
func (q Quirks) Fix(code string) string {
	for _, one := range q.fitting {
		if fix := one.Fixes[code]; fix != "" {
			return fix
		}
	}
	return ""
}

// Harmless reports whether a healthy machine of this kind logs the line too.
func (q Quirks) Harmless(line string) bool {
	return slices.ContainsFunc(q.fitting, func(one quirk) bool {
		return slices.ContainsFunc(one.Harmless, func(sign string) bool { return strings.Contains(strings.ToLower(line), sign) })
	})
}

// RulesOut reports whether a finding can never apply to this kind of machine.
func (q Quirks) RulesOut(code string) bool {
	return slices.ContainsFunc(q.fitting, func(one quirk) bool { return slices.Contains(one.Never, code) })
}

// Fit drops the findings that do not apply to the machine, and gives the others its own advice.
func (q Quirks) Fit(findings []check.Finding) []check.Finding {
	findings = slices.DeleteFunc(findings, func(f check.Finding) bool { return q.RulesOut(f.Code) })
	for i, f := range findings {
		if fix := q.Fix(f.Code); fix != "" {
			findings[i].Fix, findings[i].Step = fix, "" // the wizard would follow the usual advice
		}
	}
	return findings
}

func (s *Survey) findUnattached(_ context.Context, found *check.Collector) {
	for _, q := range QuirksOf(s.View).fitting {
		if have := len(s.Adapters); have > 0 && have < q.Adapters && s.Whole() {
			found.Add(s.Hostname(), "Stop the instance, and attach one to each of its network cards.",
				"This is %s, which takes %d %s interfaces, and it has %d.", q.Name, q.Adapters, q.Kind, have)
		}
	}
}
