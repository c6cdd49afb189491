package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const manualEnd = `# EXIT STATUS
0 for fine, 1 for a failure or a fault found, 2 for bad usage or unreadable input, 3 when a reboot is needed, and 130 when interrupted.

# FILES
*/var/lib/rdma-setup*
: The journal, the answers for the next node, and the baselines.

*/var/log/rdma-setup*
: A log of each run, and perftest's own output.

*/usr/share/doc/rdma-setup*
: The whole manual.
`

// manualPage puts every command on one page, where cobra's own generator would make twenty.
func manualPage(root *cobra.Command) []byte {
	var page strings.Builder
	fmt.Fprintf(&page, "%% RDMA-SETUP 8\n\n# NAME\nrdma-setup - %s\n\n# SYNOPSIS\n**rdma-setup** [*command*] [*flags*]\n\n# "+
		"DESCRIPTION\n%s\n\n", root.Short, root.Long)
	describeFlags(&page, root)
	page.WriteString("# COMMANDS\n")
	describeCommands(&page, root)
	return md2man.Render([]byte(page.String() + manualEnd))
}

func describeCommands(page *strings.Builder, parent *cobra.Command) {
	for _, command := range parent.Commands() {
		if command.IsAvailableCommand() {
			fmt.Fprintf(page, "## %s\n%s\n\n", strings.TrimSuffix(command.UseLine(), " [flags]"), cmp.Or(command.Long, command.Short+"."))
			describeFlags(page, command)
			describeCommands(page, command)
		}
	}
}

func describeFlags(page *strings.Builder, command *cobra.Command) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if value, usage := pflag.UnquoteUsage(flag); !flag.Hidden {
			fmt.Fprintf(page, "**--%s** %s\n: %s\n\n", flag.Name, value, strings.ReplaceAll(usage, "_", `\_`))
		}
	})
}
