package lab

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"rdma-setup/internal/host"
)

// run starts a helper program on this computer. It stays on our terminal's session, where sudo keeps its ticket.
func run(ctx context.Context, command host.Command, stdin io.Reader, onLine func(string)) (string, error) {
	cmd := exec.CommandContext(ctx, "env", append(append([]string{"LC_ALL=C", "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"},
		command.Env...), command.Args...)...)
	cmd.Dir, cmd.Stdin = command.Dir, stdin
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	reader, writer := io.Pipe()
	cmd.Stdout, cmd.Stderr = writer, writer
	go func() { writer.CloseWithError(cmd.Run()) }()

	var output strings.Builder
	for lines := bufio.NewReader(reader); ; {
		line, err := lines.ReadString('\n')
		output.WriteString(line)
		if line != "" && onLine != nil {
			onLine(strings.TrimRight(line, "\r\n"))
		}
		exit, failed := errors.AsType[*exec.ExitError](err)
		switch {
		case err == nil:
			continue
		case errors.Is(err, io.EOF):
			err = nil
		case ctx.Err() != nil:
			err = ctx.Err()
		case failed:
			err = &host.ExitError{Program: command.Args[0], Status: exit.ExitCode(), Output: output.String()}
		}
		return output.String(), err
	}
}

func runQuietly(ctx context.Context, args ...string) error {
	_, err := run(ctx, host.Command{Args: args}, nil, nil)
	return err
}

// stopWithInput runs its arguments, and ends their whole process group when its input closes.
// An ordinary user cannot signal what sudo has started, but can always close a pipe.
const stopWithInput = `exec 3<&0; trap : TERM; { read -r _ <&3; kill -TERM 0; } >/dev/null 2>&1 & watcher=$!
"$@" </dev/null 3<&-; status=$?; kill "$watcher" 2>/dev/null; exit "$status"`

// RunAsRoot runs a command on this computer, through sudo unless we are root. sudo must already hold the user's password.
func RunAsRoot(ctx context.Context, command host.Command, onLine func(string)) error {
	input, writeEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	defer writeEnd.Close()
	program := command.Args[0]
	if !command.Uninterruptible {
		command.Args = append([]string{"sh", "-c", stopWithInput, "sh"}, command.Args...)
		defer context.AfterFunc(ctx, func() { _ = writeEnd.Close() })()
	}
	if os.Geteuid() != 0 {
		sudo := host.Sudo(slices.Concat([]string{"env"}, command.Env, command.Args)...)
		command.Args = slices.Insert(sudo.Args, 1, "--non-interactive")
	}
	_, err = run(context.WithoutCancel(ctx), command, input, onLine)
	if exit, ok := errors.AsType[*host.ExitError](err); ok {
		exit.Program = program
	}
	return cmp.Or(ctx.Err(), err)
}
