package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	keptLines   = 40
	longestLine = 1 << 20
	stopGrace   = 2 * time.Second
)

// localPrograms starts programs on this machine.
type localPrograms struct{}

func (localPrograms) Run(ctx context.Context, command Command, onLine func(string)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if command.Uninterruptible {
		ctx = context.WithoutCancel(ctx)
	}
	cmd, err := command.prepare(ctx)
	if err != nil {
		return err
	}
	cmd.Env = append(cmd.Env, "LC_ALL=C")
	// In a session of its own, a program has no terminal to prompt on, and gets neither Ctrl-C nor a hang-up.
	cmd.SysProcAttr.Setsid = true
	output := &lineWriter{onLine: onLine}
	if command.Uninterruptible {
		err = runUninterruptible(cmd, output)
	} else {
		err = runCancellable(cmd, command.EndsWithCaller, output)
	}
	output.flush()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &ExitError{Program: filepath.Base(command.Args[0]), Status: exit.ExitCode(), Output: output.summary()}
	}
	return err
}

func (c Command) prepare(ctx context.Context) (*exec.Cmd, error) {
	program, err := findProgram(c.Args[0])
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, c.Args[1:]...)
	cmd.Dir, cmd.Stdin = c.Dir, c.Input
	cmd.Env = append(os.Environ(), "PATH="+strings.Join(searchPath(), ":"))
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if c.As != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(c.As.UID), Gid: uint32(c.As.GID), Groups: c.As.groups}
		cmd.Env = append(cmd.Env, "HOME="+c.As.Home, "USER="+c.As.Name, "LOGNAME="+c.As.Name)
	}
	cmd.Env = append(cmd.Env, c.Env...)
	return cmd, nil
}

func findProgram(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range searchPath() {
		if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return program, nil
		}
	}
	return "", missingProgram(name)
}

type missingProgram string

func (m missingProgram) Error() string { return "the program " + string(m) + " is not installed" }
func (missingProgram) Unwrap() error   { return fs.ErrNotExist }

func runCancellable(cmd *exec.Cmd, endsWithCaller bool, output io.Writer) error {
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, stopGrace
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	if endsWithCaller {
		writeEnd, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		cmd.Cancel = writeEnd.Close
	}
	// A daemon that the program left behind may hold the output open; the program itself has succeeded.
	if err := cmd.Run(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// runUninterruptible gives the program a file to write to: if we died, a pipe would kill it with SIGPIPE.
func runUninterruptible(cmd *exec.Cmd, output io.Writer) error {
	spool, err := os.CreateTemp("", "rdma-setup-output-")
	if err != nil {
		return fmt.Errorf("no room for the output of %s: %w", cmd.Path, err)
	}
	defer spool.Close()
	follower, err := os.Open(spool.Name())
	if err = errors.Join(err, os.Remove(spool.Name())); err != nil {
		return err
	}
	defer follower.Close()
	cmd.Stdout, cmd.Stderr = spool, spool
	ended := make(chan error, 1)
	go func() { ended <- cmd.Run() }()
	for {
		select {
		case err := <-ended:
			_, readErr := io.Copy(output, follower)
			return errors.Join(err, readErr)
		case <-time.After(100 * time.Millisecond):
			_, _ = io.Copy(output, follower) // the last copy reports a lasting failure
		}
	}
}

// lineWriter hands over whole lines, and keeps the last few for an error message.
type lineWriter struct {
	onLine    func(string)
	partial   []byte
	last      []string
	complaint string // the first one; in a parallel build it scrolls far away
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		w.partial = append(w.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(w.partial) > longestLine {
			w.flush()
		}
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) == 0 {
		return
	}
	line := strings.TrimRight(string(w.partial), "\r\n")
	line = line[strings.LastIndex(line, "\r")+1:] // what a terminal would be left showing
	w.partial = w.partial[:0]
	w.last = append(w.last[max(len(w.last)-keptLines, 0):], line)
	if w.complaint == "" && complaint().MatchString(line) {
		w.complaint = line
	}
	w.onLine(line)
}

func (w *lineWriter) summary() string {
	if w.complaint == "" || slices.Contains(w.last, w.complaint) {
		return strings.Join(w.last, "\n")
	}
	return w.complaint + "\n" + strings.Join(w.last, "\n")
}
