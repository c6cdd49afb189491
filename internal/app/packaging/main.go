// Command packaging writes what is made from the program itself: the manual page and shell completions for the
// packages, and the page of finding codes.
package main

import (
	"errors"
	"log"
	"os"

	"rdma-setup/internal/app/cli"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: packaging manual DIR | codes FILE")
	}
	var err error
	if target := os.Args[2]; os.Args[1] == "codes" {
		err = os.WriteFile(target, []byte(codesPage()), 0o644)
	} else {
		root := cli.Commands()
		err = errors.Join(os.WriteFile(target+"/rdma-setup.8", manualPage(root), 0o644), root.GenBashCompletionFileV2(target+"/rdma-setup.bash", true),
			root.GenZshCompletionFile(target+"/rdma-setup.zsh"), root.GenFishCompletionFile(target+"/rdma-setup.fish", true))
	}
	if err != nil {
		log.Fatal(err)
	}
}
