// rdma-setup takes a bare Linux node to working, measured RDMA.
package main

import "rdma-setup/ui/program"

func main() { program.Main() }
