package storage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/steps/step"
)

// NVMe knows a client by its NQN, and iSER by its IQN. Both are called its initiator's name here.

const (
	nqnFile = "/etc/nvme/hostnqn"
	iqnFile = "/etc/iscsi/initiatorname.iscsi"
)

var (
	plainNQN = lazy.Regexp(`^nqn\.\d{4}-\d\d\.[\w.:-]{1,200}$`)
	plainIQN = lazy.Regexp(`^(iqn\.\d{4}-\d\d\.[\w.:-]{1,200}|eui\.[[:xdigit:]]{16})$`)
)

func (p protocol) admitsByName() bool { return p == nvme || p == iser }

func (p protocol) nameKind() string { return map[protocol]string{nvme: "NQN", iser: "IQN"}[p] }

func (p protocol) nameFile() string { return map[protocol]string{nvme: nqnFile, iser: iqnFile}[p] }

func (p protocol) isInitiator(name string) bool {
	return p == nvme && plainNQN().MatchString(name) || p == iser && plainIQN().MatchString(name)
}

// initiatorOf gives a node's name. A node without the client's tools has none yet, and is given the same one whoever asks.
func initiatorOf(view *step.View, p protocol) (name string, isWritten bool) {
	uuid := uuidOf(view, "initiator")
	if p == iser {
		name = host.Assignments([]byte(view.Text(iqnFile)))["INITIATORNAME"]
		return cmp.Or(name, "iqn.2026-12.local.rdma-setup:"+uuid[24:]), name != ""
	}
	// Without the file, nvme makes a name up, which the node's other connections then go by.
	for _, file := range append([]string{nqnFile}, view.Glob("/sys/class/nvme/*/hostnqn")...) {
		name = view.Text(file)
		if name != "" {
			return name, true
		}
	}
	return "nqn.2014-08.org.nvmexpress:uuid:" + uuid, false
}

// uuidOf is the same at every boot, and differs between nodes.
func uuidOf(view *step.View, subject string) string {
	sum := sha256.Sum256([]byte(view.Text("/etc/machine-id") + view.Hostname() + subject))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// planInitiators must come before the install of the tools, which would pick names that no server has been told.
func planInitiators(view *step.View, remotes []remote) (actions []step.Action) {
	for _, p := range []protocol{nvme, iser} {
		name, isWritten := initiatorOf(view, p)
		_, err := view.Read(p.nameFile())
		if isWritten || errors.Is(err, fs.ErrPermission) || !slices.ContainsFunc(remotes, func(r remote) bool { return r.protocol == p }) {
			continue
		}
		content := map[protocol]string{nvme: "", iser: "InitiatorName="}[p] + name + "\n"
		actions = append(actions, step.EnsureFile(view, "Give this node the "+p.nameKind()+" by which servers know it", p.nameFile(), content)...)
	}
	return actions
}

// namesScript prints the files that initiatorOf reads. Only root may read an IQN.
const namesScript = `grep -sH '' /etc/machine-id /proc/sys/kernel/hostname ` + nqnFile + ` /sys/class/nvme/*/hostnqn; f=` + iqnFile +
	`; [ ! -s $f ] || grep -sH '' $f || sudo -n grep -H '' $f 2>/dev/null || echo ` + unreadable

const unreadable = "unreadable"

var namesQuery = step.Query{Words: []string{"ssh", "BatchMode=yes", namesScript}, Deadline: 30 * time.Second, AsCaller: true}

// fetchInitiator asks a node for its name, over ssh.
func fetchInitiator(ctx context.Context, view *step.View, node string, p protocol) (string, error) {
	output, err := view.Query(ctx, "ssh", "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "--", node, namesScript)
	if errors.Is(err, host.ErrUnknown) {
		return p.nameKind() + "-of-" + node, nil // only a preview is made of a machine that runs no program
	}
	files := fstest.MapFS{}
	for line := range strings.Lines(output) {
		if name, content, isFile := strings.Cut(line, ":"); isFile && strings.HasPrefix(name, "/") {
			file := cmp.Or(files[name[1:]], &fstest.MapFile{})
			file.Data, files[name[1:]] = append(file.Data, content...), file
		}
	}
	name, _ := initiatorOf(host.FromFiles(files), p)
	switch {
	case err != nil:
	case files["proc/sys/kernel/hostname"] == nil:
		err = errors.New("its answer was not understood")
	case p == iser && strings.HasSuffix(strings.TrimSpace(output), unreadable):
		err = errors.New("only root may read it there, and sudo wants a password")
	case !p.isInitiator(name):
		err = fmt.Errorf("%q is not one", name)
	default:
		return name, nil
	}
	return "", clientUnknown.Finding(node, "Cannot learn the "+p.nameKind()+" of "+node+": "+strings.TrimSuffix(err.Error(), ".")+".",
		"See that \"ssh "+node+"\" works without a password. Or give the "+p.nameKind()+" in place of the node: it is in "+p.nameFile()+" there.")
}

// namedClients lists a disk's own clients, or else the hosts among those of storage.clients. A network names nobody.
func namedClients(s share, general []string) []string {
	if s.clients != "" {
		return strings.Fields(s.clients)
	}
	return slices.DeleteFunc(slices.Clone(general), func(client string) bool { return strings.Contains(client, "/") })
}

// admit writes down who may attach a disk by NVMe or iSER. With nobody named, the disk is open to all.
func (s server) admit(ctx context.Context, one share, earlier record, into *record) error {
	clients := namedClients(one, s.clients)
	// A client that is switched off today must not lose its place.
	if s.look.Repairing || len(clients) > 0 && slices.Equal(clients, earlier.Named) {
		into.Named, into.Initiators, into.OpenAccepted = earlier.Named, earlier.Initiators, earlier.OpenAccepted
		return nil
	}
	into.Named, into.OpenAccepted = slices.Clone(clients), len(clients) == 0
	for i, client := range clients {
		if !one.protocol.isInitiator(client) {
			var err error
			if clients[i], err = fetchInitiator(ctx, s.look.View, client, one.protocol); err != nil {
				return err
			}
		}
		if one.protocol == iser {
			clients[i] = strings.ToLower(clients[i]) // as targetcli does
		}
	}
	into.Initiators = clients
	return nil
}

// isOpen reports whether a served disk admits every host, now or from the next boot.
func isOpen(view *step.View, s share) bool {
	settings := recordOf(view, s.name())
	return s.protocol.admitsByName() && len(settings.Initiators) == 0 || admitsAnyNow(view, s.protocol, settings)
}

func admitsAnyNow(view *step.View, p protocol, settings record) bool {
	return p == nvme && view.Text(nvmetDir+"subsystems/"+settings.NQN+"/attr_allow_any_host") == "1" ||
		p == iser && view.Text(targetDir+"iscsi/"+settings.IQN+"/tpgt_1/attrib/generate_node_acls") == "1"
}

// remembersVisitors reports whether an iSER disk was closed with a client attached, which leaves its earlier visitors admitted.
func remembersVisitors(view *step.View, settings record) bool {
	return settings.IQN != "" && view.Exists("/run/"+settings.Name+".visited")
}
