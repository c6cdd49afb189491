package host

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
)

// Self reads this program's own file, to be copied to another machine. It refuses one that needs this machine's libraries.
func Self() ([]byte, error) {
	// Unlike the program's path, this still leads to it after an upgrade has replaced it.
	data, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("read this program's own file: %w", err)
	}
	if slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }) {
		return nil, errors.New("this copy of rdma-setup needs this machine's libraries, so it may not run on another; build it with CGO_ENABLED=0")
	}
	return data, nil
}

// Processor is the type that this program runs on, as "uname -m" spells it.
func Processor() string {
	if name, differs := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]; differs {
		return name
	}
	return runtime.GOARCH
}

// SelfPath is the file that this program was started from.
func SelfPath() string {
	name, _ := os.Executable() // on Linux it fails only without /proc, where nothing else works either
	return name
}
