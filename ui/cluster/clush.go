package cluster

import (
	"context"
	"slices"
	"strconv"

	"rdma-setup/internal/host"
)

// clush reaches many nodes through ClusterShell.
type clush struct{ local host.Programs }

func (c clush) command(nodes []string, options ...string) host.Command {
	// ssh's own options stay as the user's clush.conf and ssh config have them, and so do its host-key checks.
	return host.Command{
		Args: append([]string{"clush", "--color=never", "-w", fold(nodes)}, options...),
		Env:  []string{"PYTHONUNBUFFERED=1"},
		As:   host.SudoCaller(),
	}
}

func (c clush) run(ctx context.Context, job remoteJob, onLine func(string)) error {
	options := []string{"-u", strconv.Itoa(int(job.limit.Seconds()))}
	if job.allAtOnce {
		options = append(options, "-f", strconv.Itoa(len(job.nodes)))
	}
	command := c.command(job.nodes, append(options, host.Quote([]string{"sh", "-c", job.script}))...)
	command.Input = job.input
	return c.local.Run(ctx, command, onLine)
}

func (c clush) copy(ctx context.Context, nodes []string, dir string, files []host.Parcel, onLine func(string)) error {
	const slowestCopy = 200 << 10 // bytes a second, when many share one link
	paths, remove, err := host.Stage(files)
	if err != nil {
		return err
	}
	defer remove()
	options := []string{"-u", strconv.Itoa(60 + totalSize(files)/slowestCopy), "-p", "--dest", dir + "/", "--copy"}
	return c.local.Run(ctx, c.command(nodes, slices.Concat(options, paths)...), onLine)
}
