// rdma-setup takes a bare Linux node to working, measured RDMA.
package main

import (
	"os"

	"rdma-setup/internal/app/cli"
)

func main() {
	os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
