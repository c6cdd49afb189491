package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/doctor"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

func (a *app) snapshotCommand() *cobra.Command {
	var flags redactFlags
	command := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Save what the checks read, for a colleague to use with --root",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.runSnapshot(command.Context(), flags, args)
		},
	}
	flags.addTo(command)
	a.rootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) runSnapshot(ctx context.Context, flags redactFlags, args []string) error {
	view, err := a.view()
	if err != nil {
		return err
	}
	archive, err := doctor.Snapshot(ctx, a.steps, view, ui.Unattended(io.Discard, io.Discard), flags.redactor(view))
	if err != nil {
		return err
	}
	name := append(args, "rdma-setup-"+time.Now().Format("20060102-150405")+".tar.gz")[0]
	if err := host.SaveOutput(name, archive); err != nil {
		return fmt.Errorf("cannot save the snapshot: %w", err)
	}
	if a.json {
		return printJSON(a.stdout, fields{"path": name})
	}
	ui.Print(a.stdout, step.Screen{Mark: step.Good, Lead: "Saved " + name + " (" + text.Size(int64(len(archive))) + ").",
		Notes: []string{"Of the machine's settings it has only the words that the checks read. " +
			flags.caution("It has this machine's name, addresses and GUIDs"), "To read it:"},
		Commands: []string{"rdma-setup doctor --root " + host.Quote([]string{name})}})
	return nil
}

// doubtAboutSnapshot says what a plan has needed that a snapshot does not hold, or returns "".
func doubtAboutSnapshot(view *host.View, actions []step.Action) string {
	unknown := view.Gaps()
	for _, action := range actions {
		if action.Path != "" && view.HasOnlyPartOf(action.Path) {
			unknown = append(unknown, "all of "+action.Path)
		}
	}
	if len(unknown) == 0 {
		return ""
	}
	return text.Safe("The machine's own plan may differ, because the snapshot does not hold " + text.Few(unknown) + ".")
}
