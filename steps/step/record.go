package step

import (
	"encoding/json"
	"fmt"

	"rdma-setup/internal/change"
)

// Records is what the steps have noted of a machine in earlier runs, by name. Anyone on the machine can read it.
type Records map[string]json.RawMessage

// Record is one note of type T, kept as JSON. Its name must be unique among all steps.
type Record[T any] struct{ Name string }

// Read returns the note, or T's zero value if there is none. A damaged note is an error.
func (r Record[T]) Read(records Records) (value T, err error) {
	data, ok := records[r.Name]
	if !ok {
		return value, nil
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, change.Damaged(change.StateDir+"/state.json", fmt.Errorf("%s: %w", r.Name, err))
	}
	return value, nil
}

// Write replaces the note, unless the old one is damaged. Call it from the step's Remember.
func (r Record[T]) Write(records Records, value T) error {
	if _, err := r.Read(records); err != nil {
		return err
	}
	data, err := json.Marshal(value)
	if err == nil {
		records[r.Name] = data
	}
	return err
}
