package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/expect"
	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/ui/cli"
)

const root = "../.."

func builtIn(t *testing.T) *catalog.Catalog {
	declared, err := catalog.New(steps.All()...)
	if err != nil {
		t.Fatal(err)
	}
	return declared
}

func TestTheManualsTablesAreCurrent(t *testing.T) {
	codes, _ := os.ReadFile(root + "/docs/troubleshooting.md")
	commands, _ := os.ReadFile(root + "/docs/commands.md")
	if string(codes) != codesPage(builtIn(t)) || string(commands) != fillTables(string(commands), builtIn(t)) {
		t.Error(`the docs are out of date; run "make docs"`)
	}
	if tables := madeTable().FindAll(commands, -1); len(tables) != 3 {
		t.Errorf("commands.md has %d made tables", len(tables))
	}
}

func TestEveryFindingCodeInTheSourceIsInTheManual(t *testing.T) {
	page, declared := codesPage(builtIn(t)), builtIn(t)
	codeLike := regexp.MustCompile(`"((hw|setup|bench|cluster|fabric|` + strings.Join(declared.Names(), "|") + `)\.[a-z-]*[a-z])"`)
	err := filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !slices.Contains([]string{".go", ".toml"}, filepath.Ext(name)) || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := os.ReadFile(name)
		for _, match := range codeLike.FindAllStringSubmatch(string(source), -1) {
			_, notKey := declared.Key(match[1])
			if notKey != nil && !strings.HasSuffix(match[1], ".toml") && !strings.HasSuffix(match[1], ".json") && !strings.Contains(page, code(match[1])) {
				t.Errorf("%s has the code %s, which no step declares", name, match[1])
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheManualPageHasSubcommandsAndNothingHidden(t *testing.T) {
	page := string(manualPage(cli.Commands(builtIn(t))))
	must := expect.In(t, page)
	must.Hold(strings.Contains(page, "rdma-setup cluster bench"))
	must.Hold(strings.Contains(page, "--old-kernel"))
	must.NotHold(strings.Contains(page, "handover"))
	must.NotHold(strings.Contains(page, "cluster agent"))
}
