package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// TestMain lets the test binary, which has the program's own initialisation order, stand in for the program.
func TestMain(m *testing.M) {
	switch os.Getenv("RDMA_SETUP_TEST_AS") {
	case "program":
		main()
	case "term":
		_, _ = os.Stdout.WriteString(os.Getenv("TERM"))
		os.Exit(0)
	}
	os.Exit(m.Run())
}

func onSilentTerminal(t *testing.T, as string, args ...string) string {
	t.Helper()
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = []string{"RDMA_SETUP_TEST_AS=" + as, "TERM=xterm-256color", "GOCOVERDIR=" + t.TempDir()}
	terminal, err := pty.Start(cmd)
	if err != nil {
		t.Skip("no pseudo-terminal:", err)
	}
	defer terminal.Close()
	var output bytes.Buffer
	_, _ = io.Copy(&output, terminal) // ends with EIO when the program exits
	if err := cmd.Wait(); err != nil {
		t.Fatal(err, output.String())
	}
	return output.String()
}

func TestVersionAsksASilentTerminalNothing(t *testing.T) {
	output := onSilentTerminal(t, "program", "--version")
	if !strings.HasPrefix(output, "rdma-setup version") || strings.Contains(output, "\x1b") {
		t.Errorf("a query would stall here for five seconds: %q", output)
	}
}

func TestTermIsRestoredBeforeMain(t *testing.T) {
	if term := onSilentTerminal(t, "term"); term != "xterm-256color" {
		t.Errorf("TERM is %q", term)
	}
}
