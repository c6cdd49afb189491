package state

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"rdma-setup/steps/step"
)

// version1 holds the two fields of the first format that have since become records.
type version1 struct {
	// Baseline has keys such as "the rate of mlx5_0 port 1".
	Baseline map[string]string `json:"baseline,omitempty"`
	Worked   json.RawMessage   `json:"worked,omitempty"`
}

func (old version1) moveInto(records step.Records) error {
	if old.Worked != nil {
		records["worked"] = old.Worked
	}
	if old.Baseline == nil {
		return nil
	}
	var readings []map[string]string
	for _, key := range slices.Sorted(maps.Keys(old.Baseline)) {
		property, subject, _ := strings.Cut(strings.TrimPrefix(key, "the "), " of ")
		readings = append(readings, map[string]string{"property": property, "subject": subject, "value": old.Baseline[key]})
	}
	return step.Record[[]map[string]string]{Name: "baseline"}.Write(records, readings)
}
