package pkgmgr

import (
	"context"
	"time"

	"rdma-setup/internal/host"
)

// queries are the package managers' read-only commands. Any step may install packages, so none declares these.
var queries = []host.Query{
	{Words: []string{"apt-get", "--simulate"}, Deadline: 3 * time.Minute},
	{Words: []string{"apt-cache", "policy"}, Deadline: time.Minute},
	{Words: []string{"rpm", "--query"}, Deadline: time.Minute},
	{Words: []string{"rpm", "--checksig"}, Deadline: 10 * time.Minute},
	{Words: []string{"dnf", "--assumeno"}, Deadline: 3 * time.Minute},
	{Words: []string{"dnf", "--cacheonly", "list"}, Deadline: time.Minute},
	{Words: []string{"yum", "--assumeno"}, Deadline: 3 * time.Minute},
	{Words: []string{"yum", "--cacheonly", "list"}, Deadline: time.Minute},
	{Words: []string{"pacman", "--sync", "--info"}, Deadline: time.Minute},
	{Words: []string{"pacman", "--print-format"}, Deadline: time.Minute},
	{Words: []string{"zypper", "search"}, Deadline: time.Minute},
	{Words: []string{"zypper", "--dry-run"}, Deadline: 3 * time.Minute},
	{Words: []string{"emerge", "--pretend"}, Deadline: 10 * time.Minute},
	{Words: []string{"portageq", "best_visible"}, Deadline: time.Minute},
}

func query(ctx context.Context, view *host.View, args ...string) (string, error) {
	return host.Allow(view, queries...).Query(ctx, args...)
}
