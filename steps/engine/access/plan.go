package access

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

// plan is what it takes to get in.
type plan struct {
	// prepare trusts the host keys, and makes the user's key. install has one action for each node of needKey.
	prepare, install []change.Action
	needKey          []string
	fingerprints     []step.Fact
	// mayNeedMore means that some node could not be asked yet whether it takes the user's key.
	mayNeedMore bool
}

// door is how one node answers the user.
type door struct {
	// hostKey is the line for known_hosts of a node that is not trusted yet.
	hostKey, fingerprint string
	refusesKey           bool
}

// as wraps a command so that the user runs it. It is spelt out, because undo must do the same.
func (v Visit) as(args ...string) []string {
	if v.User == "" {
		return args
	}
	return append([]string{"runuser", "-u", v.User, "--"}, args...)
}

func (v Visit) output(ctx context.Context, args ...string) (string, error) {
	output, err := host.Output(ctx, v.Machine, host.Command{Args: v.as(args...), Dir: "/"})
	return strings.TrimSpace(output), err
}

func (v Visit) uid(ctx context.Context) (int, error) {
	output, err := v.output(ctx, "id", "-u")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(output)
}

func ssh(node string, options []string, remote ...string) []string {
	args := slices.Concat(host.SSH(), []string{"-o", "BatchMode=yes", "-o", "ConnectTimeout=60", "-o", "ControlPath=none"})
	return slices.Concat(args, options, []string{"--", node}, remote)
}

func (v Visit) plan(ctx context.Context) (p plan, err error) {
	doors := make([]door, len(v.Nodes))
	var knocking sync.WaitGroup
	for i, node := range v.Nodes {
		knocking.Go(func() { doors[i] = v.knock(ctx, node) })
	}
	knocking.Wait()
	if !slices.ContainsFunc(doors, func(d door) bool { return d != door{} }) {
		return p, ctx.Err()
	}
	files, err := v.readFiles(ctx)
	if err != nil {
		return p, err
	}
	key, exists := v.chooseKey(ctx, files.identities)
	hasAnyKey := exists || os.Getenv("SSH_AUTH_SOCK") != ""
	var unknown, lines []string
	for i, node := range v.Nodes {
		if d := doors[i]; d.hostKey != "" {
			unknown, lines = append(unknown, node), append(lines, d.hostKey)
			p.fingerprints = append(p.fingerprints, step.NewFact(step.Neutral, node, d.fingerprint))
			p.mayNeedMore = hasAnyKey
		}
		if doors[i].refusesKey || doors[i].hostKey != "" && !hasAnyKey {
			p.needKey, p.install = append(p.needKey, node), append(p.install, v.planInstall(node, key))
		}
	}
	if len(unknown) > 0 {
		p.prepare = append(p.prepare, v.planTrust(unknown, lines, files.knownHosts))
	}
	switch {
	case len(p.install) == 0 || exists:
	case key == "":
		return p, errors.New("each key that ssh would use has a passphrase; load one into ssh-agent, and run ssh-copy-id for each node")
	default:
		p.prepare = append(p.prepare, v.planKey(key))
	}
	return p, nil
}

// fetchScript has ssh note a host key in a scratch file, and prints it with its fingerprint. It offers the node nothing of the user's.
const fetchScript = `file=$(mktemp); program=$1; shift
"$program" -o UserKnownHostsFile="$file" -o StrictHostKeyChecking=accept-new -o HashKnownHosts=no -o CheckHostIP=no \
	-o PreferredAuthentications=none -o ForwardAgent=no "$@" >/dev/null 2>&1
head -n 1 "$file"; ssh-keygen -lf "$file"; rm -f "$file"`

// knock finds nothing to mend on a node that lets the user in, is down, or has a host key other than the one that is trusted.
func (v Visit) knock(ctx context.Context, node string) (d door) {
	said, _ := v.output(ctx, ssh(node, nil, "true")...)
	d.refusesKey = strings.Contains(said, "Permission denied (")
	if !strings.Contains(said, "Host key verification failed") || strings.Contains(said, "HAS CHANGED") {
		return d
	}
	fetched, _ := v.output(ctx, append([]string{"sh", "-c", fetchScript, "sh"}, ssh(node, nil, "true")...)...)
	line, described, _ := strings.Cut(fetched, "\n")
	if words := strings.Fields(described); len(words) >= 4 && strings.HasPrefix(words[1], "SHA256:") {
		d.hostKey, d.fingerprint = line, words[1]+" "+words[3]
	}
	return d
}

// sshFiles are those that the user's ssh would use.
type sshFiles struct {
	knownHosts string
	identities []string
}

func (v Visit) readFiles(ctx context.Context) (files sshFiles, err error) {
	home, err := v.output(ctx, "sh", "-c", `echo "$HOME"`)
	if err != nil {
		return files, err
	}
	config, err := v.output(ctx, ssh(v.Nodes[0], []string{"-G"})...)
	for line := range strings.Lines(strings.ReplaceAll(config, " ~/", " "+home+"/")) {
		switch words := strings.Fields(line); {
		case len(words) < 2:
		case words[0] == "userknownhostsfile":
			files.knownHosts = words[1]
		case words[0] == "identityfile":
			files.identities = append(files.identities, words[1])
		}
	}
	return files, err
}

// chooseKey finds a key that works without a prompt or, failing that, a free name that ssh looks for by itself. That may be "".
func (v Visit) chooseKey(ctx context.Context, identities []string) (key string, exists bool) {
	const describeScript = `for key; do if [ ! -e "$key" ]; then echo "free $key"
elif [ -e "$key.pub" ] && ssh-keygen -y -P '' -f "$key" >/dev/null 2>&1; then echo "usable $key"; fi; done`
	described, _ := v.output(ctx, append([]string{"sh", "-c", describeScript, "sh"}, identities...)...)
	lines := strings.Split(described, "\n")
	for _, line := range lines {
		if usable, ok := strings.CutPrefix(line, "usable "); ok {
			return usable, true
		}
	}
	kinds := []string{"ed25519", "ecdsa", "rsa"}
	if v.Machine.Text("/proc/sys/crypto/fips_enabled") == "1" {
		kinds = kinds[1:]
	}
	for _, kind := range kinds {
		for _, line := range lines {
			if free, ok := strings.CutPrefix(line, "free "); ok && path.Base(free) == "id_"+kind {
				return free, false
			}
		}
	}
	return "", false
}

// The scripts that keep a folder and a file only for as long as they hold something.
const (
	makeFolder = `umask 077; mkdir -p "${1%/*}"; `
	tidy       = `; [ -s "$1" ] || rm -f "$1"; rmdir "${1%/*}" 2>/dev/null; true`
)

func (v Visit) planTrust(nodes, lines []string, file string) change.Action {
	var names []string
	for _, line := range lines {
		names = append(names, strings.Fields(line)[0])
	}
	// The empty line ends a last one that has no line break.
	const add = makeFolder + `file=$1; shift; [ -z "$(tail -c 1 "$file" 2>/dev/null)" ] || echo >>"$file"; printf '%s\n' "$@" >>"$file"`
	const remove = `(file=$1; shift; for name; do ssh-keygen -R "$name" -f "$file"; done; rm -f "$file.old")` + tidy
	return change.Run("Trust the host keys of "+v.Fold(nodes)+", as shown below",
		v.as(append([]string{"sh", "-ec", add, "sh", file}, lines...)...)...).
		UndoneBy(change.Run("Forget the host keys of "+v.Fold(nodes), v.as(append([]string{"sh", "-c", remove, "sh", file}, names...)...)...))
}

func (v Visit) planKey(key string) change.Action {
	const generate = makeFolder + `ssh-keygen -q -t "${1##*/id_}" -N '' -C "rdma-setup@$(uname -n)" -f "$1"`
	return change.Run("Make the ssh key "+key+", with no passphrase", v.as("sh", "-ec", generate, "sh", key)...).
		UndoneBy(change.Run("Delete the ssh key "+key, v.as("sh", "-c", `rm -f "$1" "$1.pub"`+tidy, "sh", key)...))
}

func installSummary(nodes string) string {
	return "Install your ssh key on " + nodes + ", with ssh-copy-id"
}

func (v Visit) planInstall(node, key string) change.Action {
	install := slices.Concat([]string{"ssh-copy-id", "-i", key + ".pub"}, host.SSH()[1:],
		[]string{"-o", "NumberOfPasswordPrompts=1", "-o", "StrictHostKeyChecking=yes", node})
	// The file is rewritten in place, so that it keeps its mode and its label.
	const strike = `set -- "$HOME/.ssh/authorized_keys"; read -r _ key _; [ -n "$key" ] || exit 1; ` +
		`umask 077; grep -vF -- "$key" "$1" >"$1.new"; [ $? -le 1 ] && cat "$1.new" >"$1"; rm -f "$1.new"` + tidy
	remove := append([]string{"sh", "-c", `exec "$@" <"$0"`, key + ".pub"}, ssh(node, nil, host.Quote([]string{"sh", "-c", strike}))...)
	// A node that is down must not hold up the rest of undo, which then says that the key is still there.
	action := change.Run(installSummary(node), v.as(install...)...).
		UndoneBy(change.Run("Take the ssh key off "+node, v.as(remove...)...).IfPossible())
	action.Serves = change.Part{Value: hostOf(node), Title: "the way in to " + hostOf(node)}
	return action
}

func hostOf(node string) string { return node[strings.Index(node, "@")+1:] }

// Revoke takes the keys that were installed from here off some nodes. It says what could not be done.
func Revoke(ctx context.Context, machine *host.Machine, nodes []string) (notes []string, err error) {
	if !machine.Privileged() || !change.HasJournal(machine.View) {
		return nil, nil
	}
	executor, err := change.Open(machine)
	if err != nil {
		return nil, err
	}
	keys := change.Selection{Only: func(action change.Action) bool {
		return action.Step == Step && slices.ContainsFunc(nodes, func(node string) bool { return hostOf(node) == action.Serves.Value })
	}}
	result, err := executor.Undo(ctx, change.UndoOptions{Selection: keys}, func(change.Update) {})
	return result.Notes, errors.Join(err, executor.Close())
}
