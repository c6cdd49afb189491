package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/text"
	"rdma-setup/steps"
)

// silenceLimit ends a wait in which every node that is left has missed this much of its heartbeat.
var silenceLimit = 30 * time.Second

const stoppedAnswering = "It stopped answering."

// Fleet is a set of nodes, and the way to reach them.
type Fleet struct {
	Nodes   []string
	Machine *host.Machine
	Front   steps.Front
	// Attended means that somebody answers the front.
	Attended bool
	// Password asks for the one that sudo wants on the nodes, where the front cannot. It may be nil.
	Password func() (string, error)

	files    []host.Parcel // this program, and then what was built
	password string
	title    string
	// troubles says why a node has dropped out.
	troubles map[string]string
}

// privilege is the shell text that picks whom the agent runs as. With none, it is the login user.
type privilege string

const (
	// sudo reads the password from its input, and only if it needs one.
	asRoot      privilege = `[ "$(id -u)" = 0 ] || set -- sudo -S -p "" "$@"; `
	asRootIfCan privilege = `[ "$(id -u)" = 0 ] || ! sudo -n true 2>/dev/null || set -- sudo -n "$@"; `
)

// call is one run of clush.
type call struct {
	request
	nodes []string
	as    privilege
	doing string
	limit time.Duration // for each node; 0 where only silence ends it

	orders    io.Reader // what follows the request
	onMessage func(node string, m message)
}

func (f *Fleet) fail(node, why string) {
	if f.troubles == nil {
		f.troubles = map[string]string{}
	}
	f.troubles[node] = text.Safe(why)
}

// standing lists those of the nodes that have not dropped out.
func (f *Fleet) standing(nodes []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return f.troubles[node] != "" })
}

// call has the nodes carry out a request, first copying to them whatever they lack. A node that fails drops out.
func (f *Fleet) call(ctx context.Context, c call) (map[string]reply, error) {
	if err := f.packSelf(); err != nil {
		return nil, err
	}
	replies := map[string]reply{}
	lacking, err := f.attempt(ctx, c, replies)
	c.nodes = nil
	for _, same := range lacking.groups {
		if err == nil {
			err = f.copyTo(ctx, same.nodes, same.first)
		}
		c.nodes = append(c.nodes, same.nodes...)
	}
	if err == nil {
		lacking, err = f.attempt(ctx, c, replies)
	}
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
	script := host.StagingScript + "; "
	for _, file := range f.files {
		script += fmt.Sprintf(`[ -e "$d/%[1]s.ok" -a -e "$d/%[1]s" ] || { echo "%s  $d/%[1]s" | sha256sum -c >/dev/null 2>&1 && : >"$d/%[1]s.ok"; } || lacks=1; `, file.Name(), file.Sum)
	}
	return script + `[ -z "$lacks" ] || { echo "` + marker + `{\"Needs\":\"$(uname -m)\",\"Dir\":\"$d\"}"; exit; }; ` +
		`set -- "$d/` + f.files[0].Name() + `" cluster agent; ` + string(as) + `exec "$@"`
}

func (f *Fleet) clush(nodes []string, options ...string) host.Command {
	// ssh's own options stay as the user's clush.conf and ssh config have them, and so do its host-key checks.
	return host.Command{Args: append([]string{"clush", "--color=never", "-w", fold(nodes)}, options...), Env: []string{"PYTHONUNBUFFERED=1"}, As: host.SudoCaller()}
}

// attempt returns the nodes that lack files, by the folder that those belong in.
func (f *Fleet) attempt(parent context.Context, c call, replies map[string]reply) (lacking grouping[string], err error) {
	if c.nodes = f.standing(c.nodes); len(c.nodes) == 0 {
		return lacking, nil
	}
	options := []string{"-u", strconv.Itoa(int(c.limit.Seconds()))}
	input := []io.Reader{strings.NewReader(encode(c.request))}
	if c.as == asRoot {
		input = slices.Insert(input, 0, io.Reader(strings.NewReader(f.password+"\n")))
	}
	if c.orders != nil {
		options, input = append(options, "-f", strconv.Itoa(len(c.nodes))), append(input, c.orders)
	}
	command := f.clush(c.nodes, append(options, host.Quote([]string{"sh", "-c", f.script(c.as)}))...)
	command.Input = io.MultiReader(input...)

	ctx, stop := context.WithCancel(parent)
	defer stop()
	silence := time.AfterFunc(silenceLimit, stop)
	defer silence.Stop()
	heard := newHearing(c.nodes)
	f.show(c.doing, heard, "")
	err = f.Machine.Run(ctx, command, func(line string) {
		silence.Reset(silenceLimit)
		node, m := heard.read(line)
		switch {
		case m.Needs != "" && m.Needs != host.Processor():
			f.fail(node, "Its processor is "+m.Needs+", and this program is for "+host.Processor()+".")
		case m.Needs != "":
			lacking.add(m.Dir, node, m.Dir)
		case m.Reply != nil:
			if replies[node] = *m.Reply; m.Reply.Failure != "" {
				f.fail(node, m.Reply.Failure)
			}
			f.show(c.doing, heard, "")
		case m.Doing != "":
			f.show(c.doing, heard, node+": "+m.Doing)
		}
		if c.onMessage != nil && node != "" {
			c.onMessage(node, m)
		}
	})
	if parent.Err() != nil || err != nil && ctx.Err() == nil && len(heard.said)+len(heard.answered) == 0 {
		return lacking, cmp.Or(parent.Err(), err)
	}
	for _, node := range c.nodes {
		if !heard.answered[node] {
			f.fail(node, whyNot(heard.said[node]))
		}
	}
	return lacking, nil
}

var plainDir = regexp.MustCompile(`^/[\w./@+-]+$`)

func (f *Fleet) copyTo(ctx context.Context, nodes []string, dir string) error {
	const slowestCopy = 200 << 10 // bytes a second, when many share one link
	if !plainDir.MatchString(dir) {
		for _, node := range nodes {
			f.fail(node, "Its TMPDIR has a name that scp cannot be given safely: "+dir)
		}
		return nil
	}
	paths, remove, err := host.Stage(f.files)
	if err != nil {
		return err
	}
	defer remove()
	size := 0
	for _, file := range f.files {
		size += len(file.Data)
	}
	heard := newHearing(nodes)
	f.show("Copying "+text.Size(int64(size))+" to "+fold(nodes), heard, "")
	command := f.clush(nodes, slices.Concat([]string{"-u", strconv.Itoa(60 + size/slowestCopy), "-p", "--dest", dir + "/", "--copy"}, paths)...)
	err = f.Machine.Run(ctx, command, func(line string) { heard.read(line) })
	for node := range heard.failed {
		f.fail(node, "The copy failed: "+whyNot(heard.said[node]))
	}
	if _, exited := errors.AsType[*host.ExitError](err); exited && len(heard.failed) > 0 {
		return nil
	}
	return err
}

func (f *Fleet) show(doing string, heard *hearing, line string) {
	if doing != "" {
		f.Front.Show(f.screen(steps.Progress, steps.Screen{Work: steps.Work{Doing: doing, Done: float64(len(heard.answered)) / float64(len(heard.nodes)), Line: line}}))
	}
}
