// Command packaging writes what is made from the program itself: the manual page and shell completions for the
// packages, and the manual's tables of steps, answers, risks and finding codes.
package main

import (
	"errors"
	"log"
	"os"

	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/ui/cli"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: packaging manual DIR | docs DIR")
	}
	declared, err := catalog.New(steps.All()...)
	if err != nil {
		log.Fatal(err)
	}
	write := writeManual
	if os.Args[1] == "docs" {
		write = writeDocs
	}
	if err := write(declared, os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func writeManual(declared *catalog.Catalog, dir string) error {
	root := cli.Commands(declared)
	return errors.Join(
		os.WriteFile(dir+"/rdma-setup.8", manualPage(root), 0o644),
		root.GenBashCompletionFileV2(dir+"/rdma-setup.bash", true),
		root.GenZshCompletionFile(dir+"/rdma-setup.zsh"),
		root.GenFishCompletionFile(dir+"/rdma-setup.fish", true))
}

func writeDocs(declared *catalog.Catalog, dir string) error {
	commands, err := os.ReadFile(dir + "/commands.md")
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(dir+"/commands.md", []byte(fillTables(string(commands), declared)), 0o644),
		os.WriteFile(dir+"/troubleshooting.md", []byte(codesPage(declared)), 0o644))
}
