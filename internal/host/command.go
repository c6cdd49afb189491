package host

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rdma-setup/internal/lazy"
)

// Command is a program with its arguments. No shell ever reads it.
type Command struct {
	Args []string `json:"args"`
	Env  []string `json:"env,omitempty"`
	Dir  string   `json:"dir,omitempty"`
	// Uninterruptible commands run to their end whatever happens to us: a half-run package manager breaks a machine.
	Uninterruptible bool `json:"steadfast,omitempty"`
	// EndsWithCaller commands get an input that closes when they are cancelled or when we die. See EndWithCaller.
	EndsWithCaller bool `json:"-"`
	// Harmless lists the exit statuses, beside 0, with which the program has done its work.
	Harmless []int `json:"-"`
	// Input is what the program reads; nil is nothing. It cannot be combined with EndsWithCaller.
	Input io.Reader `json:"-"`
	// As is the account to run under; nil is our own.
	As *Account `json:"-"`
}

// String spells the command as one would type it.
func (c Command) String() string { return Quote(c.Args) }

// Programs starts commands on one machine, and hands over each line that they print.
type Programs interface {
	Run(ctx context.Context, command Command, onLine func(string)) error
}

// Output runs a command and returns all that it printed, also when it fails.
func Output(ctx context.Context, programs Programs, command Command) (string, error) {
	var output strings.Builder
	err := programs.Run(ctx, command, func(line string) { output.WriteString(line + "\n") })
	return output.String(), err
}

// ExitError is a program that ran and failed.
type ExitError struct {
	Program string
	Status  int
	Output  string // its first complaint, and the last lines that it printed
}

var complaint = lazy.Regexp(`(?im)^(E: .*|.*\b(error|fatal)\b ?[:!].*|.*undefined reference.*|` +
	`.*: (command )?not found|.*No rule to make target.*)$`)

// Error quotes the program's first complaint, since later ones tend to be its consequences.
func (e *ExitError) Error() string {
	output := strings.TrimSpace(e.Output)
	line := complaint().FindString(output)
	if line == "" {
		line = output[strings.LastIndex(output, "\n")+1:]
	}
	if line == "" {
		return fmt.Sprintf("%s ended with status %d", e.Program, e.Status)
	}
	return fmt.Sprintf("%s failed: %s", e.Program, strings.TrimSpace(line))
}

var plainWord = lazy.Regexp(`^[\w@%+=:,./-]+$`)

// Quote spells arguments so that a POSIX shell reads them back unchanged.
func Quote(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg
		if !plainWord().MatchString(arg) || i == 0 && strings.Contains(arg, "=") {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// watchInputScript runs its arguments until they end or its input closes.
const watchInputScript = `exec 3<&0; "$@" </dev/null 3<&- & job=$!
{ read -r _ <&3; kill "$job"; } >/dev/null 2>&1 & watcher=$!
wait "$job"; status=$?; kill "$watcher" 2>/dev/null; exit "$status"`

// EndWithCaller wraps a command so that it cannot outlive us, here or at the far end of ssh, even if we are killed.
func EndWithCaller(args []string) Command {
	return Command{Args: append([]string{"sh", "-c", watchInputScript, "sh"}, args...), EndsWithCaller: true}
}

// Prefix is where source builds are installed. We look for programs there first, so that later steps use what was built.
const Prefix = "/opt/rdma-setup"

var builtPath = []string{Prefix + "/sbin", Prefix + "/bin"}

var systemPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// searchPath is PATH with the sbin folders, which ordinary users and plain su lack, and without relative entries.
func searchPath() []string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	for _, dir := range systemPath {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return slices.Concat(builtPath, dirs)
}
