package storage

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/step"
)

// The things that the wizard offers.
const (
	taskFolder = "folder"
	taskDisk   = "disk"
	taskAttach = "attach"
	taskRDS    = "rds"
	taskRemove = "remove"
	taskNone   = "none"
)

// anyClient is the answer that leaves a disk open.
const anyClient = "any"

// The wizard's questions make one more entry for storage.serve or storage.attach, and are then forgotten.
var (
	taskKey = wizardKey("task", "what to add", func(k *step.TextKey) {
		k.Allowed = []string{taskFolder, taskDisk, taskAttach, taskRDS, taskRemove, taskNone}
	})
	protocolKey = wizardKey("protocol", "by which protocol", func(k *step.TextKey) {
		k.Allowed = []string{string(nfs), string(nvme), string(iser), string(srp)}
	})
	folderKey = wizardKey("folder", "the folder on this node", func(k *step.TextKey) {
		k.Check = func(answer string) error { return checkPath(answer, false) }
	})
	diskKey = wizardKey("disk", "the disk or file", func(k *step.TextKey) {
		k.Check = func(answer string) error { return checkPath(answer, true) }
	})
	hostKey   = wizardKey("host", "the other node", func(k *step.TextKey) { k.Check = checkHost })
	clientKey = wizardKey("admit", "who may attach the disk", func(k *step.TextKey) {
		k.Check = func(answer string) error {
			if nvme.isInitiator(answer) || iser.isInitiator(answer) {
				return nil
			}
			return checkHost(answer)
		}
	})
	exportKey = wizardKey("export", "the other node's folder", func(k *step.TextKey) { k.Check = checkPlain })
	removeKey = wizardKey("remove", "the entry to take away", func(k *step.TextKey) { k.Check = checkEntry })

	wizardKeys = []step.Key{taskKey, protocolKey, folderKey, diskKey, hostKey, clientKey, exportKey, removeKey, offersKey}
)

func wizardKey(name, about string, vet func(*step.TextKey)) step.TextKey {
	key := step.TextKey{Name: "storage." + name, About: about, PerNode: true, Role: step.Scratch}
	vet(&key)
	return key
}

// ask puts the wizard's questions. It returns a side whose tools must be installed before it can ask any more.
func ask(ctx context.Context, look *step.Look, report *step.Report) (needed *side, err error) {
	if !look.Attended || look.Repairing {
		return nil, nil
	}
	switch chooseTask(look) {
	case taskFolder:
		look.Enter(folderKey, "Which folder? It is made if it does not exist:", "/srv/share")
	case taskDisk:
		askDisk(look, report)
	case taskRDS:
		look.Enter(rdsKey, "Which node should answer? Give its address on the fabric:", look.Peer)
	case taskRemove:
		askRemoval(look)
	case taskAttach:
		return askRemote(ctx, look, report)
	}
	return nil, nil
}

func chooseTask(look *step.Look) string {
	options := []step.Option{
		{Value: taskFolder, Label: "Share a folder", Hint: "by NFS; every node sees the same files"},
		{Value: taskDisk, Label: "Share a disk", Hint: "for one other node to use as its own"},
		{Value: taskAttach, Label: "Attach", Hint: "a folder or a disk that another node shares"},
	}
	if !kernel.Running(look.View).Feature(kernel.FeatureNamed(rdsSide.Feature)).Lacking() {
		options = append(options, step.Option{Value: taskRDS, Label: "Test RDS", Hint: "the sockets that Oracle databases use"})
	}
	recommended, _ := tickedInKernel(look)
	if len(serveKey.Values(look))+len(attachKey.Values(look)) > 0 {
		options = slices.Insert(options, 0, step.Option{Value: taskNone, Label: "Nothing more", Hint: "set up and check what is listed"})
		recommended = taskNone
		// In a cluster the wizard's first screen offers that, and takes the clients first.
		if !look.Led {
			options = append(options, step.Option{Value: taskRemove, Label: "Remove", Hint: "stop sharing or attaching something"})
		}
	}
	options[max(slices.IndexFunc(options, func(o step.Option) bool { return o.Value == recommended }), 0)].Recommended = true
	return look.Choose(taskKey, "What do you want to do?", options...)
}

// tickedInKernel says what the admin had in mind when they ticked a module in the Kernel step, or returns "" twice.
func tickedInKernel(look *step.Look) (task string, by protocol) {
	ticked := func(s side) bool { return slices.Contains(look.Answers[kernel.FeaturesAnswer], s.Feature) }
	for _, p := range append([]protocol{nfs}, diskProtocols...) {
		switch {
		case ticked(p.facts().Serve) && p == nfs:
			return taskFolder, p
		case ticked(p.facts().Serve):
			return taskDisk, p
		case ticked(p.facts().Attach):
			return taskAttach, p
		}
	}
	if ticked(rdsSide) {
		return taskRDS, ""
	}
	return "", ""
}

func checkEntry(answer string) error {
	if _, err := parseRemote(answer); err == nil {
		return nil
	}
	return vetWith(parseShare)(answer)
}

func askRemoval(look *step.Look) {
	var options []step.Option
	for _, key := range []step.ListKey{serveKey, attachKey} {
		for _, entry := range key.Values(look) {
			options = append(options, step.Option{Value: entry, Label: text.Capitalise(key.Names(entry))})
		}
	}
	look.Choose(removeKey, "Which one? You see the changes first, and its files stay.", options...)
}

func askDisk(look *step.Look, report *step.Report) {
	if !look.IsAnswered(diskKey) {
		report.Notes = append(report.Notes, "Disks that nothing here uses: "+cmp.Or(text.Few(freeDisks(look.View)), "none")+".")
	}
	file := look.Enter(diskKey, "Which disk? Or name a file, to serve that as a disk:", "/srv/rdma-disk.img")
	if !look.Exists(file) && !strings.HasPrefix(file, "/dev/") {
		look.Enter(sizeKey, "That file will be made. How many GiB should it hold?", "1")
	}
	task, best := tickedInKernel(look)
	if task != taskDisk {
		best = nvme
	}
	var options []step.Option
	for _, p := range diskProtocols {
		options = append(options, step.Option{Value: string(p), Label: p.facts().Title, Hint: p.facts().Hint, Recommended: p == best})
	}
	chosen := protocol(look.Choose(protocolKey, "By which protocol?", options...))
	if chosen == srp {
		look.Enter(hostKey, "Which node may attach it? Give its address on the fabric:", look.Peer)
		return
	}
	prompt := "Which node may attach it? Give its name for ssh, its " + chosen.nameKind() + ", or \"" + anyClient + "\":"
	look.Enter(clientKey, prompt, peers.Host(look.Peer))
}

func askRemote(ctx context.Context, look *step.Look, report *step.Report) (needed *side, err error) {
	name := look.Enter(hostKey, "Which node shares it? Give its address on the fabric:", look.Peer)
	if !look.IsAnswered(hostKey) {
		return nil, nil
	}
	server, err := findServer(ctx, look, name)
	if err != nil {
		return nil, err
	}
	if protocol(look.Choose(protocolKey, "What do you want from "+name+"?", offers(ctx, look.View, server.address)...)) != nfs ||
		!look.IsAnswered(protocolKey) {
		return nil, nil
	}
	if !look.HasProgram("showmount") && !look.IsAnswered(exportKey) {
		return new(nfs.facts().Attach), nil
	}
	folders := exportsOf(ctx, look.View, server.address)
	if len(folders) > 0 {
		report.Add(step.Neutral, name+" shares", text.Few(folders))
	} else {
		report.Add(step.Caution, name, "does not say which folders it shares")
	}
	folder := look.Enter(exportKey, "Which of its folders? Give its full path:", step.First(folders))
	look.Enter(folderKey, "Where should it appear on this node?", folder)
	return nil, nil
}

// offers lists the protocols, and recommends the first that the server is seen to speak.
// NVMe and SRP have no TCP port to knock at.
func offers(ctx context.Context, view *step.View, server netip.Addr) []step.Option {
	const nfsOverTCP = 2049
	options := []step.Option{
		{Value: string(nfs), Label: "A folder, by NFS"}, {Value: string(iser), Label: "Its disks, by iSER"},
		{Value: string(nvme), Label: "Its disks, by NVMe"}, {Value: string(srp), Label: "Its disks, by SRP"},
	}
	recommended := 2
	for i, port := range slices.Backward([]int{nfsOverTCP, iser.facts().Port}) {
		options[i].Hint = "it does not seem to offer that"
		if _, err := view.Query(ctx, "bash", "-c", knockScript, "bash", server.String(), strconv.Itoa(port)); err == nil {
			options[i].Hint, recommended = "it offers that", i
		}
	}
	options[2].Hint, options[3].Hint = "it is asked when you attach", "it is asked when you attach"
	options[recommended].Recommended = true
	return options
}

const knockScript = `exec timeout 1 bash -c ': </dev/tcp/$0/$1' "$1" "$2"`

func exportsOf(ctx context.Context, view *step.View, server netip.Addr) (folders []string) {
	output, _ := view.Query(ctx, "showmount", "--exports", "--no-headers", server.String()) // a server of NFS 4 alone does not say
	for line := range strings.Lines(output) {
		if folder := step.First(strings.Fields(line)); checkPlain(folder) == nil {
			folders = append(folders, folder)
		}
	}
	return folders
}

// wanted gives the answers' lists, with what the wizard's questions add to them.
func wanted(look *step.Look) (serve, attach, srpClients []string) {
	serve, attach, srpClients = slices.Clone(serveKey.Values(look)), slices.Clone(attachKey.Values(look)),
		slices.Clone(srpClientsKey.Values(look))
	chosen, other := protocol(protocolKey.Value(look)), hostKey.Value(look)
	add := func(list *[]string, entry string, err error) {
		if err == nil && !slices.Contains(*list, entry) {
			*list = append(*list, entry)
		}
	}
	switch taskKey.Value(look) {
	case taskRemove:
		isRemoved := func(entry string) bool { return entry == removeKey.Value(look) }
		serve, attach = slices.DeleteFunc(serve, isRemoved), slices.DeleteFunc(attach, isRemoved)
	case taskFolder:
		s, err := parseShare(share{protocol: nfs, path: folderKey.Value(look)}.String())
		add(&serve, s.String(), err)
	case taskDisk:
		s := share{protocol: chosen, path: diskKey.Value(look)}
		if client := clientKey.Value(look); chosen.admitsByName() && client != anyClient {
			s.clients = client
		}
		s, err := parseShare(s.answer())
		// Naming a disk again gives it another client.
		serve = slices.DeleteFunc(serve, func(entry string) bool {
			earlier, _ := parseShare(entry)
			return earlier.String() == s.String()
		})
		add(&serve, s.answer(), err)
		if chosen == srp {
			add(&srpClients, other, checkHost(other))
		}
	case taskAttach:
		r, err := parseRemote(remote{protocol: chosen, host: other, folder: exportKey.Value(look), mountpoint: folderKey.Value(look)}.String())
		add(&attach, r.String(), err)
	}
	return serve, attach, srpClients
}

// remember makes what the wizard has set up part of the lists.
func remember(look *step.Look, ending step.Ending) error {
	serve, attach, srpClients := wanted(look)
	if ending.Skipped || slices.ContainsFunc(parseAll(serve, parseShare), func(s share) bool { return !isEnabled(look.View, s.name()) }) ||
		slices.ContainsFunc(readRequest(look).remotes, func(r remote) bool { return !isEnabled(look.View, r.name()) }) {
		return nil // the next run offers the same answers again
	}
	for name, list := range map[string][]string{serveKey.Name: serve, attachKey.Name: attach, srpClientsKey.Name: srpClients} {
		if list != nil {
			look.Answers[name] = list
		}
	}
	for _, key := range append([]step.Key{sizeKey}, wizardKeys...) {
		look.Forget(key)
	}
	return nil
}
