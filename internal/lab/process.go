package lab

import (
	"bufio"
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
	if command.Steadfast {
		ctx = context.WithoutCancel(ctx)
	}
	cmd := exec.CommandContext(ctx, "env", append(append([]string{"LC_ALL=C", "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"},
		command.Env...), command.Args...)...)
	cmd.Dir, cmd.Stdin = command.Dir, stdin
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = time.Minute // mmdebstrap has mounts to take down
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

// RunAsRoot runs a command on this computer, through sudo unless we are root. sudo must already hold the user's password.
func RunAsRoot(ctx context.Context, command host.Command, onLine func(string)) error {
	if os.Geteuid() != 0 {
		sudo := host.Sudo(slices.Concat([]string{"env"}, command.Env, command.Args)...)
		command.Args = slices.Insert(sudo.Args, 1, "--non-interactive")
	}
	_, err := run(ctx, command, nil, onLine)
	return err
}
