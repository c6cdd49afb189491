// Package userspace knows the libraries, tools and limits that programs need to use RDMA.
package userspace

import "rdma-setup/assets"

// Role is a job that one or more packages do.
type Role struct {
	Name       string   `toml:"name"`
	Title      string   `toml:"title"`
	Purpose    string   `toml:"purpose"`
	Required   bool     `toml:"required"`
	InfiniBand bool     `toml:"infiniband"` // of no use on Ethernet
	Debian     []string `toml:"debian"`
}

var table = assets.Table[struct {
	Roles []Role `toml:"role"`
}]("packages.toml")

// Roles lists every role.
func Roles() []Role { return table().Roles }
