package storage

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/steps/step"
)

// placement has one node serve, and then the rest attach.
var placement = &step.Placement{
	Doing:  "Looking at each node's storage",
	Survey: surveyNode,
	Rounds: func(occasion step.Occasion) []step.Round {
		if occasion.Wizard {
			return []step.Round{chooseFirstNode, offerToClients}
		}
		clients := func(nodes []step.NodeReport, given step.Answers) (map[string]step.Answers, error) {
			return chooseClients(nodes, given, occasion.Stated)
		}
		return []step.Round{detachFirst, chooseServer, clients}
	},
}

// chooseFirstNode has the admin say what the node that they sit at is to serve.
func chooseFirstNode(nodes []step.NodeReport, _ step.Answers) (map[string]step.Answers, error) {
	return map[string]step.Answers{nodes[0].Node: {}}, nil
}

// offerToClients asks the other nodes nothing: their review is the offer.
func offerToClients(nodes []step.NodeReport, given step.Answers) (map[string]step.Answers, error) {
	given = maps.Clone(given)
	delete(given, serverKey.Name)
	chosen, err := chooseClients(nodes, given, false)
	for node, own := range chosen {
		own[taskKey.Name] = []string{taskNone}
		if node == nodes[0].Node || own[attachKey.Name] == nil {
			delete(chosen, node)
		}
	}
	return chosen, err
}

// detachFirst has the clients let go of the shares that their server is about to withdraw, so that nothing is left unwritten.
func detachFirst(nodes []step.NodeReport, given step.Answers) (map[string]step.Answers, error) {
	surveys, err := readSurveys(nodes)
	if err != nil || len(nodes) == 0 {
		return nil, err
	}
	names, err := servers(nodes, surveys, given)
	chosen := map[string]step.Answers{}
	for node, survey := range surveys {
		if staying := stillServed(survey.Attached, surveys, names, given); len(staying) < len(survey.Attached) {
			chosen[node] = step.Answers{attachKey.Name: staying}
		}
	}
	return chosen, err
}

// stillServed leaves out the attachments that lead only to shares which the answers take from the servers.
func stillServed(attached []string, surveys map[string]nodeSurvey, servers []string, given step.Answers) []string {
	return slices.DeleteFunc(append([]string{}, attached...), func(entry string) bool {
		r, _ := parseRemote(entry) // it comes from a record
		i := slices.IndexFunc(servers, func(name string) bool { return slices.Contains(surveys[name].Addresses, r.host) })
		if i < 0 || given[serveKey.Name] == nil {
			return false
		}
		var goes, stays bool
		for share, answer := range surveys[servers[i]].Offers {
			if offer, _ := parseRemote(answer); offer.protocol == r.protocol && offer.folder == r.folder {
				isKept := serveKey.Info().Index(given[serveKey.Name], share) >= 0
				goes, stays = goes || !isKept, stays || isKept
			}
		}
		return goes && !stays
	})
}

// nodeSurvey is what a node tells the leader.
type nodeSurvey struct {
	// Address is its own on the fabric, or "".
	Address string
	// Addresses are all by which a client may know it.
	Addresses []string
	// Attached holds the answers by which it attaches storage now.
	Attached []string
	// Offers holds how to attach each of its shares, by that share's answer.
	Offers map[string]string
	// Admits holds the initiators that each of its shares admits.
	Admits map[string][]string
	// Initiators holds its own name as a client.
	Initiators map[protocol]string
}

func surveyNode(_ context.Context, survey *hw.Survey) any {
	node := nodeSurvey{Offers: map[string]string{}, Admits: map[string][]string{}, Initiators: map[protocol]string{}}
	for _, p := range []protocol{nvme, iser} {
		node.Initiators[p], _ = initiatorOf(survey.View, p)
	}
	if own, err := servingEndpoints(survey, ""); err == nil {
		node.Address = own[0].address.String()
		for _, at := range own {
			node.Addresses = append(node.Addresses, at.address.String())
		}
	}
	for _, r := range ownRemotes(survey.View) {
		node.Attached = append(node.Attached, r.String())
	}
	for _, s := range ownShares(survey.View) {
		node.Offers[s.String()] = remoteFor(survey.View, s).String()
		node.Admits[s.String()] = recordOf(survey.View, s.name()).admitted()
	}
	return node
}

func readSurveys(nodes []step.NodeReport) (map[string]nodeSurvey, error) {
	surveys := map[string]nodeSurvey{}
	for _, report := range nodes {
		var survey nodeSurvey
		if err := json.Unmarshal(report.JSON, &survey); err != nil {
			return nil, fmt.Errorf("read the storage of %s: %w", report.Node, err)
		}
		surveys[report.Node] = survey
	}
	return surveys, nil
}

// servers names the node that the answers have serve or, if they ask for nothing to be served, those that serve already.
func servers(nodes []step.NodeReport, surveys map[string]nodeSurvey, given step.Answers) ([]string, error) {
	var names []string
	if len(given[serveKey.Name]) == 0 {
		for _, report := range nodes {
			if len(surveys[report.Node].Offers) > 0 {
				names = append(names, report.Node)
			}
		}
		return names, nil
	}
	name := step.First(given[serverKey.Name])
	if _, known := surveys[name]; name != "" && !known {
		return nil, fmt.Errorf("%s names %s, which is not among the nodes that answer", serverKey.Name, name)
	}
	if name == "" && len(nodes) > 0 {
		name = nodes[0].Node
	}
	return []string{name}, nil
}

func chooseServer(nodes []step.NodeReport, given step.Answers) (map[string]step.Answers, error) {
	surveys, err := readSurveys(nodes)
	if err != nil || len(nodes) == 0 {
		return nil, err
	}
	names, err := servers(nodes, surveys, given)
	chosen := map[string]step.Answers{}
	for _, name := range names {
		own := step.Answers{}
		for _, key := range []string{serveKey.Name, clientsKey.Name, srpClientsKey.Name, interfaceKey.Name, sizeKey.Name} {
			if given[key] != nil {
				own[key] = given[key]
			}
		}
		if shares := parseAll(own[serveKey.Name], parseShare); len(shares) > 0 {
			own[serveKey.Name] = nil
			for _, s := range shares {
				own[serveKey.Name] = append(own[serveKey.Name], withInitiators(s, name, surveys, given).answer())
			}
		}
		bySRP := slices.ContainsFunc(parseAll(own[serveKey.Name], parseShare), func(s share) bool { return s.protocol == srp })
		for _, report := range nodes {
			isNamed := given[clientsKey.Name] != nil || given[srpClientsKey.Name] != nil
			if address := surveys[report.Node].Address; bySRP && !isNamed && report.Node != name && address != "" {
				own[srpClientsKey.Name] = append(own[srpClientsKey.Name], address)
			}
		}
		chosen[name] = own
	}
	return chosen, err
}

// withInitiators names a disk's clients as the target knows them. Where the answers name none, all the other nodes are,
// and those that it has admitted before keep their places.
func withInitiators(s share, server string, surveys map[string]nodeSurvey, given step.Answers) share {
	if !s.protocol.admitsByName() {
		return s
	}
	clients := namedClients(s, given[clientsKey.Name])
	if len(clients) == 0 {
		clients = slices.Clone(surveys[server].Admits[s.String()])
		clients = append(clients, slices.DeleteFunc(slices.Collect(maps.Keys(surveys)), func(node string) bool { return node == server })...)
	}
	for node, survey := range surveys {
		for i, client := range clients {
			if client == node || client == survey.Address {
				clients[i] = survey.Initiators[s.protocol]
			}
		}
	}
	slices.Sort(clients)
	s.clients = strings.Join(slices.Compact(clients), " ")
	return s
}

// chooseClients adds to what each node has attached, unless the admin has stated the whole list.
func chooseClients(nodes []step.NodeReport, given step.Answers, stated bool) (map[string]step.Answers, error) {
	surveys, err := readSurveys(nodes)
	if err != nil || len(nodes) == 0 {
		return nil, err
	}
	names, err := servers(nodes, surveys, given)
	if err != nil {
		return nil, err
	}
	chosen := map[string]step.Answers{}
	for _, report := range nodes {
		if slices.Contains(names, report.Node) {
			continue
		}
		attach := slices.Clone(given[attachKey.Name])
		if attach == nil && given[serveKey.Name] == nil {
			attach = slices.Clone(given[offersKey.Name])
		}
		if !stated || given[attachKey.Name] == nil {
			attach = withAttached(stillServed(surveys[report.Node].Attached, surveys, names, given), attach)
		}
		for _, s := range parseAll(given[serveKey.Name], parseShare) {
			offer, admits := surveys[names[0]].Offers[s.String()], surveys[names[0]].Admits[s.String()]
			if offer == "" {
				return nil, fmt.Errorf("%s does not serve %s, so no node has attached it", names[0], s.path)
			}
			isThisNode := func(initiator string) bool {
				return strings.EqualFold(initiator, surveys[report.Node].Initiators[s.protocol])
			}
			isShutOut := s.protocol.admitsByName() && len(admits) > 0 && !slices.ContainsFunc(admits, isThisNode)
			// The answers may have said where to mount it.
			r, _ := parseRemote(offer)
			isSame := func(other remote) bool {
				return other.protocol == r.protocol && other.folder == r.folder &&
					(slices.Contains(surveys[names[0]].Addresses, other.host) || slices.Contains(parseAll(given[attachKey.Name], parseRemote), other))
			}
			if !isShutOut && !slices.ContainsFunc(parseAll(attach, parseRemote), isSame) {
				attach = append(attach, offer)
			}
		}
		chosen[report.Node] = step.Answers{}
		if len(attach)+len(surveys[report.Node].Attached) > 0 {
			chosen[report.Node][attachKey.Name] = attach
		}
	}
	return chosen, nil
}

// withAttached adds the entries that would not take the place of one that is there.
func withAttached(attached, more []string) []string {
	for _, r := range parseAll(more, parseRemote) {
		if !slices.ContainsFunc(parseAll(attached, parseRemote), func(other remote) bool { return other.name() == r.name() }) {
			attached = append(attached, r.String())
		}
	}
	return attached
}

// offerOwnShares has the other nodes mount the folders that the leader serves. Its disks are for one node, which the admin must choose.
func offerOwnShares(view *step.View, answers step.Answers) {
	if answers[attachKey.Name] != nil || !slices.Contains(answers[step.OptionalKey], "storage") {
		return
	}
	for _, s := range ownShares(view) {
		if s.protocol == nfs {
			answers[offersKey.Name] = append(answers[offersKey.Name], remoteFor(view, s).String())
		}
	}
}
