package main

import (
	"fmt"
	"slices"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/internal/system/check"
	"rdma-setup/steps"
)

const codesIntroduction = `# Troubleshooting by finding code

<!-- Made from the checks by "make docs". Edit them, not this page. -->

Each finding says what was seen on your machine, and how to mend it there. This page says what its code means.
Where a step is named, ` + "`rdma-setup doctor --fix`" + ` opens the wizard at it. The severity is the usual one:
it drops to ` + "`info`" + ` for a spare port or adapter.
`

func codesPage() string {
	var page strings.Builder
	page.WriteString(codesIntroduction)
	for _, area := range [][2]string{{"hw", "Hardware"}, {"kernel", "Kernel"}, {"userspace", "Libraries and limits"}, {"network", "Network"}, {"subnet", "Subnet"}, {"setup", "Set-up"}} {
		fmt.Fprintf(&page, "\n## %s\n\n| Code | Severity | Why it matters | Step |\n|---|---|---|---|\n", area[1])
		for _, c := range slices.DeleteFunc(steps.Checks(), func(c check.Check) bool { return !strings.HasPrefix(c.Code, area[0]+".") }) {
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", c.Code, c.Severity, c.Why, c.Step)
		}
	}
	page.WriteString("\n## When perftest fails\n\n| It prints | Code | Cause | Fix |\n|---|---|---|---|\n")
	for _, failure := range bench.KnownFailures() {
		fmt.Fprintf(&page, "| %s | `%s` | %s | %s |\n", strings.TrimSpace(failure.Observed), failure.Code, failure.Why, failure.Fix)
	}
	return page.String()
}
