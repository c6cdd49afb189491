package main

import (
	"os"
	"strings"
	"testing"

	"rdma-setup/internal/app/cli"
	"rdma-setup/steps"
)

func TestThePageOfCodesIsCurrentAndWhole(t *testing.T) {
	page, _ := os.ReadFile("../../../docs/troubleshooting.md")
	if string(page) != codesPage() {
		t.Error(`docs/troubleshooting.md is out of date; run "make docs"`)
	}
	for _, c := range steps.Checks() {
		if !strings.Contains(codesPage(), "`"+c.Code+"`") {
			t.Errorf("%s belongs to no section", c.Code)
		}
	}
}

func TestTheManualPageHasSubcommandsAndNothingHidden(t *testing.T) {
	page := string(manualPage(cli.Commands()))
	if !strings.Contains(page, "rdma-setup cluster bench") || !strings.Contains(page, "--old-kernel") || strings.Contains(page, "handover") || strings.Contains(page, "cluster agent") {
		t.Error(page)
	}
}
