package change

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"rdma-setup/internal/host"
)

// StateDir holds everything that rdma-setup remembers about a machine.
const StateDir = "/var/lib/rdma-setup"

// ResultDir is where measurements are kept: with the machine's own state, or else with the user's.
func ResultDir(machine *host.Machine) string {
	if machine.Privileged() {
		return StateDir
	}
	return host.UserStateDir()
}

// LoadStored reads one of our JSON files into target. A missing file leaves target as it is.
// A damaged or newer one is an error, so that it is never overwritten. A key that target lacks is damage.
func LoadStored(view *host.View, name string, version int, target any) error {
	if err := cmp.Or(view.CheckTrusted(path.Dir(name)), view.CheckTrusted(name)); err != nil {
		return err
	}
	data, err := view.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", name, errors.Unwrap(err))
	}
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err != nil {
		return Damaged(name, err)
	}
	if header.Version > version {
		return fmt.Errorf("%s was written by a newer rdma-setup (format %d); it is kept as it is, so use that release", name, header.Version)
	}
	if header.Version < 1 {
		return Damaged(name, errors.New("it names no version"))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return Damaged(name, err)
	}
	return nil
}

// Damaged is the error for a stored file that cannot be trusted.
func Damaged(name string, cause error) error {
	return fmt.Errorf("%s is damaged (%w); it is kept as it is, so mend it or move it away", name, cause)
}

// Store writes one of our JSON files durably.
func Store(machine *host.Machine, name string, mode fs.FileMode, value any) error {
	data, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return machine.WriteFile(name, append(data, '\n'), mode)
}
