package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/walk"
)

// guardCommand is what the guard's service runs. Its argument is the wizard's process.
func (a *app) guardCommand() *cobra.Command {
	return &cobra.Command{Use: "guard PID", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return a.runGuard(command.Context(), args) }}
}

func (a *app) runGuard(ctx context.Context, args []string) error {
	wizard, err := strconv.Atoi(args[0])
	if err != nil {
		return usagef("%q is not the number of a process", args[0])
	}
	return walk.Guard(ctx, host.Local(), wizard, a.stdout)
}
