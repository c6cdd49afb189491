package storage

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"rdma-setup/hw/fabric"
	"rdma-setup/steps/step"
)

// This file says which share or attachment each change serves, and which of those the node has.

var parts = step.Parts{
	Risk:      step.Risk{Name: RiskCutStorage, Warning: "Whoever uses that storage would lose it. Its files and disks stay as they are."},
	Wanted:    isWanted,
	Recognise: recognise,
}

func nameShare(entry string) string {
	s, _ := parseShare(entry) // its key has vetted it
	if s.protocol == nfs {
		return "the share " + s.path
	}
	return "the " + s.protocol.facts().Title + " disk " + s.path
}

func nameRemote(entry string) string {
	r, _ := parseRemote(entry) // its key has vetted it
	if r.protocol == nfs {
		return "the mount of " + r.host + ":" + r.folder + " on " + r.mountpoint
	}
	return "the " + r.protocol.facts().Title + " disks of " + r.host
}

// isWanted counts in what the wizard's questions have added and taken away.
func isWanted(look *step.Look, part step.Part) bool {
	serve, attach, _ := wanted(look)
	switch part.Key {
	case serveKey.Name:
		return !look.IsAnswered(serveKey) || serveKey.Info().Index(serve, part.Value) >= 0
	case attachKey.Name:
		return !look.IsAnswered(attachKey) || attachKey.Info().Index(attach, part.Value) >= 0
	}
	return !fabric.HoleIsOutdated(look.View, part)
}

// recognise learns from each script or record that was written what it is for, and then finds the changes that name its files.
func recognise(actions []step.Action) {
	for _, write := range actions {
		var settings record
		if strings.HasPrefix(write.Path, scriptDir) {
			settings = recordOfOldScript(write.Content)
		} else if strings.HasPrefix(write.Path, recordDir) {
			_ = json.Unmarshal([]byte(write.Content), &settings) // one that cannot be read tells nothing
		}
		part, signs := signsOf(settings)
		for i, action := range actions {
			words := action.Path
			if action.Command != nil {
				words = strings.Join(action.Command.Args, " ")
			}
			if slices.ContainsFunc(signs, func(sign string) bool { return strings.HasSuffix(words, sign) }) {
				actions[i].Serves = part
			}
		}
	}
	fabric.RecogniseHoles(actions)
}

// signsOf lists how the paths and the commands end that serve a share or a remote.
func signsOf(settings record) (part step.Part, signs []string) {
	var name string
	if s, err := parseShare(settings.Share); err == nil {
		s.clients = strings.Join(settings.Named, " ")
		part, name = serveKey.Part(s.answer()), s.name()
		if s.protocol == nfs {
			signs = []string{exportsFile(s.path), "install -d -m 1777 " + s.path}
		}
	} else if r, err := parseRemote(settings.Remote); err == nil {
		part, name, signs = attachKey.Part(r.String()), r.name(), []string{"mkdir -p " + r.mountpoint}
	} else {
		return part, nil
	}
	return part, append(signs, scriptDir+name, scriptDir+name+" start", recordFile(name), unitOf(name))
}

// status ties a remote to the share that it uses by the protocol, the server's address and the folder.
func status(_ context.Context, look *step.Look) (items []step.Item) {
	for _, s := range ownShares(look.View) {
		settings := recordOf(look.View, s.name())
		item := step.Item{Kind: "Share", What: s.path + " by " + s.protocol.facts().Title, Mark: step.Good,
			Part: serveKey.Part(s.String())}
		own, _ := servingEndpoints(look.Survey(), "") // without any, it is offered to nobody
		for _, at := range own {
			item.Offers = append(item.Offers, string(s.protocol)+"://"+at.address.String()+settings.Folder)
		}
		if !listens(look.View, s) {
			item.Mark, item.What = step.Bad, item.What+": not being served"
		}
		items = append(items, item)
	}
	for _, r := range ownRemotes(look.View) {
		settings := recordOf(look.View, r.name())
		item := step.Item{Kind: "Mount", What: r.mountpoint + " from " + r.host + ":" + r.folder, Mark: step.Good,
			Part: attachKey.Part(r.String()), Uses: string(r.protocol) + "://" + settings.Server + r.folder}
		if r.protocol != nfs {
			item.Kind, item.What = "Disks", "from "+r.host+" by "+r.protocol.facts().Title
		}
		if !isAttached(look.View, r, settings) {
			item.Mark, item.What = step.Bad, item.What+": not attached"
		}
		items = append(items, item)
	}
	return items
}
