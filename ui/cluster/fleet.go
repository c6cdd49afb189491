package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"rdma-setup/hw/fabric/topology"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// silenceLimit ends a wait in which every node that is left has missed this much of its heartbeat.
var silenceLimit = 30 * time.Second

const stoppedAnswering = "It stopped answering."

// Fleet is a set of nodes, and the way to reach them.
type Fleet struct {
	Steps   *catalog.Catalog
	Nodes   []string
	Machine *host.Machine
	Front   step.Front
	// Attended means that somebody answers the front.
	Attended bool
	// Password asks for the one that sudo wants on the nodes, where the front cannot. It may be nil.
	Password func() (string, error)
	// Cables is the map by which bad pairs are traced to a switch. Where it is nil, a measurement looks for one.
	Cables *topology.Map

	transport transport     // clush, unless another is set
	files     []host.Parcel // this program, and then what was built
	password  string
	frame     step.Frame
	// troubles says why a node has dropped out.
	troubles map[string]string
}

// transport runs a script on nodes and copies files to them. It hands over each line that they print as "NODE: text".
type transport interface {
	run(ctx context.Context, job remoteJob, onLine func(string)) error
	copy(ctx context.Context, nodes []string, dir string, files []host.Parcel, onLine func(string)) error
}

// remoteJob is a shell script to run on some nodes, which all get the same input.
type remoteJob struct {
	nodes     []string
	script    string
	input     io.Reader
	limit     time.Duration // for each node; 0 for none
	allAtOnce bool          // no node may wait for its turn
}

// privilege is the shell text that picks whom the agent runs as. With none, it is the login user.
type privilege string

const (
	// sudo reads the password from its input, and only if it needs one.
	asRoot      privilege = `[ "$(id -u)" = 0 ] || set -- sudo -S -p "" "$@"; `
	asRootIfCan privilege = `[ "$(id -u)" = 0 ] || ! sudo -n true 2>/dev/null || set -- sudo -n "$@"; `
)

// call is one request to the agents of some nodes.
type call struct {
	request
	nodes []string
	as    privilege
	doing string
	limit time.Duration // for each node; 0 where only silence ends it

	orders    io.Reader // what follows the request
	onMessage func(node string, m message)
}

func (f *Fleet) reach() transport {
	if f.transport == nil {
		return clush{local: f.Machine}
	}
	return f.transport
}

func (f *Fleet) fail(node, why string) {
	if f.troubles == nil {
		f.troubles = map[string]string{}
	}
	f.troubles[node] = text.Safe(why)
}

// reachable lists those of the nodes that have not dropped out.
func (f *Fleet) reachable(nodes []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return f.troubles[node] != "" })
}

// call has the nodes carry out a request, first copying to them whatever they lack. A node that fails drops out.
func (f *Fleet) call(ctx context.Context, c call) (map[string]reply, error) {
	if err := f.packSelf(); err != nil {
		return nil, err
	}
	replies := map[string]reply{}
	lacking, err := f.attempt(ctx, c, replies)
	if err != nil {
		return replies, err
	}
	c.nodes = nil
	for _, same := range lacking.groups {
		if err := f.copyTo(ctx, same.nodes, same.first); err != nil {
			return replies, err
		}
		c.nodes = append(c.nodes, same.nodes...)
	}
	lacking, err = f.attempt(ctx, c, replies)
	for _, same := range lacking.groups {
		for _, node := range same.nodes {
			f.fail(node, "The copy in "+same.first+" did not arrive whole; is its disk full?")
		}
	}
	return replies, err
}

func (f *Fleet) packSelf() error {
	if f.files != nil {
		return nil
	}
	program, err := host.Self()
	if err == nil {
		f.files = []host.Parcel{program}
	}
	return err
}

// script starts the agent, unless a file is missing. It is one line, since the login shell may be any.
func (f *Fleet) script(as privilege) string {
	// A file's checksum is verified once, and NAME.ok remembers that.
	const verify = `[ -e "$d/%[1]s.ok" -a -e "$d/%[1]s" ] || ` +
		`{ echo "%[2]s  $d/%[1]s" | sha256sum -c >/dev/null 2>&1 && : >"$d/%[1]s.ok"; } || lacks=1; `
	script := host.StagingScript + "; "
	for _, file := range f.files {
		script += fmt.Sprintf(verify, file.Name(), file.Sum)
	}
	return script + `[ -z "$lacks" ] || { echo "` + marker + `{\"Needs\":\"$(uname -m)\",\"Dir\":\"$d\"}"; exit; }; ` +
		`set -- "$d/` + f.files[0].Name() + `" cluster agent; ` + string(as) + `exec "$@"`
}

func (f *Fleet) jobFor(c call) remoteJob {
	var input []io.Reader
	if c.as == asRoot {
		input = append(input, strings.NewReader(f.password+"\n"))
	}
	input = append(input, strings.NewReader(encode(c.request)))
	if c.orders != nil {
		input = append(input, c.orders)
	}
	return remoteJob{nodes: c.nodes, script: f.script(c.as), input: io.MultiReader(input...), limit: c.limit, allAtOnce: c.orders != nil}
}

// attempt returns the nodes that lack files, by the folder that those belong in.
func (f *Fleet) attempt(parent context.Context, c call, replies map[string]reply) (lacking grouping[string], err error) {
	c.nodes = f.reachable(c.nodes)
	if len(c.nodes) == 0 {
		return lacking, nil
	}
	ctx, stop := context.WithCancel(parent)
	defer stop()
	silence := time.AfterFunc(silenceLimit, stop)
	defer silence.Stop()
	heard := newTranscript(c.nodes)
	f.show(c.doing, 0, "")
	err = f.reach().run(ctx, f.jobFor(c), func(line string) {
		silence.Reset(silenceLimit)
		node, m := heard.read(line)
		switch {
		case m.Needs != "" && m.Needs != host.Processor():
			f.fail(node, "Its processor is "+m.Needs+", and this program is for "+host.Processor()+".")
		case m.Needs != "":
			lacking.add(m.Dir, node, m.Dir)
		case m.Reply != nil:
			replies[node] = *m.Reply
			if m.Reply.Failure != "" {
				f.fail(node, m.Reply.Failure)
			}
			f.show(c.doing, heard.done(), "")
		case m.Doing != "":
			f.show(c.doing, heard.done(), node+": "+m.Doing)
		case m.Done > 0:
			f.show(c.doing, heard.done(), "")
		}
		if c.onMessage != nil && node != "" {
			c.onMessage(node, m)
		}
	})
	// If no node has said anything, the failure is the transport's own.
	transportFailed := err != nil && ctx.Err() == nil && len(heard.said)+len(heard.answered) == 0
	if parent.Err() != nil || transportFailed {
		return lacking, cmp.Or(parent.Err(), err)
	}
	for _, node := range c.nodes {
		if !heard.answered[node] {
			f.fail(node, whyNot(heard.said[node]))
		}
	}
	return lacking, nil
}

var plainDir = lazy.Regexp(`^/[\w./@+-]+$`)

func (f *Fleet) copyTo(ctx context.Context, nodes []string, dir string) error {
	if !plainDir().MatchString(dir) {
		for _, node := range nodes {
			f.fail(node, "Its TMPDIR has a name that scp cannot be given safely: "+dir)
		}
		return nil
	}
	heard := newTranscript(nodes)
	f.show("Copying "+text.Size(int64(totalSize(f.files)))+" to "+fold(nodes), -1, "")
	err := f.reach().copy(ctx, nodes, dir, f.files, func(line string) { heard.read(line) })
	for node := range heard.failed {
		f.fail(node, "The copy failed: "+whyNot(heard.said[node]))
	}
	if _, exited := errors.AsType[*host.ExitError](err); exited && len(heard.failed) > 0 {
		return nil
	}
	return err
}

func totalSize(files []host.Parcel) (bytes int) {
	for _, file := range files {
		bytes += len(file.Data)
	}
	return bytes
}

func (f *Fleet) show(doing string, done float64, line string) {
	if doing != "" {
		f.Front.Show(f.screen(step.Progress, step.Screen{Work: step.Work{Doing: doing, Done: done, Line: line}}))
	}
}
