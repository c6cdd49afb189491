package storage

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

const (
	recordDir     = change.StateDir + "/storage/"
	recordVersion = 1
)

// record is all that is remembered of one share or attachment. Its script gets the fields that it uses, as settings of the same names.
type record struct {
	Version int `json:"version"`
	// Share or Remote is its entry in the answers.
	Share   string   `json:"share,omitempty"`
	Remote  string   `json:"remote,omitempty"`
	Modules []string `json:"modules"`
	// Address is this node's, for a share, and Server the other node's.
	Address string `json:"address,omitempty"`
	Server  string `json:"server,omitempty"`
	Port    string `json:"port"`

	// These are for NFS.
	Folder     string   `json:"folder,omitempty"`
	Clients    []string `json:"clients"`
	Exports    string   `json:"exports,omitempty"`
	Mountpoint string   `json:"mountpoint,omitempty"`

	// These are for a served disk. Named is who may attach it as the admin gave them, and Initiators as the target knows them.
	Disk         string   `json:"disk,omitempty"`
	UUID         string   `json:"uuid,omitempty"`
	Named        []string `json:"named,omitempty"`
	Initiators   []string `json:"initiators"`
	OpenAccepted bool     `json:"open_accepted,omitempty"`
	NQN          string   `json:"nqn,omitempty"`
	Serial       string   `json:"serial,omitempty"`
	IQN          string   `json:"iqn,omitempty"`
	Name         string   `json:"name,omitempty"` // of the SCSI store
	Store        string   `json:"store,omitempty"`
	Target       string   `json:"target,omitempty"` // SRP's port
	LUN          string   `json:"lun,omitempty"`

	// These are for attaching by SRP.
	GUID       string `json:"guid,omitempty"`
	Card       string `json:"card"`
	Device     string `json:"device,omitempty"`
	DevicePort string `json:"device_port,omitempty"`
	Link       string `json:"link,omitempty"`
}

func recordFile(name string) string { return recordDir + name + ".json" }

// loadRecord gives the zero record where nothing has that name.
func loadRecord(view *step.View, name string) (r record, err error) {
	if !view.Exists(recordFile(name)) {
		return recordOfOldScript(view.Text(scriptDir + name)), nil
	}
	err = change.LoadStored(view, recordFile(name), recordVersion, &r)
	return r, err
}

// recordOf loads a share's record and ignores errors. Code that changes anything must call checkRecords first.
func recordOf(view *step.View, name string) record {
	r, _ := loadRecord(view, name)
	return r
}

func checkRecords(view *step.View) error {
	for _, name := range view.List(scriptDir) {
		if _, err := loadRecord(view, name); err != nil {
			return err
		}
	}
	return nil
}

// recordOfOldScript migrates the format that had no version, in which a script's settings were the only record.
func recordOfOldScript(script string) (r record) {
	head, _, _ := strings.Cut(script, "\nfail()")
	fields := map[string]any{}
	for name, value := range host.ScriptVariables([]byte(head)) {
		fields[name] = value
		if slices.Contains([]string{"modules", "clients", "named", "initiators"}, name) {
			fields[name] = strings.Fields(value)
		}
	}
	data, _ := json.Marshal(fields) // strings always can be
	_ = json.Unmarshal(data, &r)    // a variable that the admin has added is no part of the record
	return r
}

func (r record) exists() bool { return r.Share != "" || r.Remote != "" }

// admitted lists who a share lets in: networks for a folder, and initiators for a disk.
func (r record) admitted() []string { return slices.Concat(r.Clients, r.Initiators) }

func (r record) encode() []byte {
	r.Version = recordVersion
	data, _ := json.MarshalIndent(r, "", " ") // it holds nothing that could fail
	return append(data, '\n')
}

// assignments spells the fields that a script uses as shell.
func (r record) assignments(script string) (lines []string) {
	var fields map[string]any
	_ = json.Unmarshal(r.encode(), &fields)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value, _ := fields[name].(string)
		list, _ := fields[name].([]any)
		for _, word := range list {
			value = strings.TrimSpace(fmt.Sprint(value, " ", word))
		}
		if regexp.MustCompile(`\$` + name + `\b`).MatchString(script) {
			lines = append(lines, name+"="+host.Quote([]string{value}))
		}
	}
	return lines
}
