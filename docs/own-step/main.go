// This is rdma-setup with one step of a site's own.
package main

import "rdma-setup/ui/program"

func main() {
	program.Main(describeStep())
}
