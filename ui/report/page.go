package report

import (
	"bytes"
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"rdma-setup/assets"
	"rdma-setup/hw/fabric"
	"rdma-setup/hw/fabric/burnin"
	"rdma-setup/hw/fabric/topology"
	"rdma-setup/internal/check"
	"rdma-setup/internal/redact"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// page is a report, with what the template cannot work out for itself.
type page struct {
	Report
	Title, Verdict         string
	Severity               check.Severity // of the verdict
	Rails                  fabric.RailCount
	Measured               int
	Findings               []check.Shared
	Firmware               []firmware
	Items                  []sharedItem
	Drawing                *drawing
	Heat                   *heatMap
	HasResults, HasChanges bool
}

// sharedItem is something that is set up alike on some nodes.
type sharedItem struct {
	step.Item
	Nodes []string
}

// Class is the item's colour.
func (i sharedItem) Class() string {
	return cmp.Or(map[step.Mark]string{step.Good: "good", step.Bad: "fail"}[i.Mark], "info")
}

// Symbol is the item's mark.
func (i sharedItem) Symbol() string {
	return map[step.Mark]string{step.Good: "✓", step.Bad: "✗"}[i.Mark]
}

// HasRates reports whether any port has a nominal speed, which a software device has not.
func (n Node) HasRates() bool {
	return slices.ContainsFunc(n.Ports, func(p fabric.PortStatus) bool { return p.Gbps > 0 })
}

func (p *page) addItem(node string, item step.Item) {
	i := slices.IndexFunc(p.Items, func(o sharedItem) bool { return o.Kind == item.Kind && o.What == item.What && o.Mark == item.Mark })
	if i < 0 {
		// It goes after the last of its step's.
		i = len(p.Items)
		for j, other := range p.Items {
			if other.Step == item.Step {
				i = j + 1
			}
		}
		p.Items = slices.Insert(p.Items, i, sharedItem{Item: item})
	}
	p.Items[i].Nodes = append(p.Items[i].Nodes, node)
}

type firmware struct {
	Card, Board, Version string
	Nodes                []string
	// Differs means that the same board has another version elsewhere.
	Differs bool
}

// HTML gives the page. It has no script, and loads nothing.
func (r Report) HTML() ([]byte, error) {
	p := page{Report: r, Title: text.Count(len(r.Nodes)+len(r.Silent), "node"), Firmware: firmwareOf(r.Nodes), Heat: newHeatMap(r.Pairs)}
	if len(r.Nodes) == 1 && len(r.Silent) == 0 {
		p.Title = r.Nodes[0].Name
	}
	if r.Map != nil {
		p.Drawing = draw(r.Map, r.MapFindings)
	}
	p.gather()
	functions := template.FuncMap{
		"few": text.Few, "count": text.Count, "rate": text.Rate, "figure": text.Figure,
		"when":    func(moment time.Time) string { return moment.Format("2 Jan 2006, 15:04 MST") },
		"percent": func(part, whole float64) string { return fmt.Sprintf("%.0f", 100*part/whole) },
		"tone": func(verdict burnin.Verdict) string {
			return map[burnin.Verdict]string{burnin.Pass: "good", burnin.Unproved: "warn", burnin.Fail: "fail"}[verdict]
		},
		"bytes": func(bits float64) string { return text.Size(int64(bits / 8)) },
		"value": func(figure *float64) float64 { return *figure },
	}
	parsed, err := template.New("report").Funcs(functions).Parse(assets.Text("report.html"))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, p)
	// Control characters mean nothing in a page, and would reach the terminal of whoever prints it.
	return []byte(text.Safe(out.String())), err
}

func (p *page) gather() {
	var names []string
	for _, node := range p.Nodes {
		names = append(names, node.Name)
		p.Rails.Add(node.Ports...)
		for _, item := range node.Items {
			p.addItem(node.Name, item)
		}
		p.Measured += len(node.Results)
		p.HasResults, p.HasChanges = p.HasResults || len(node.Results) > 0, p.HasChanges || len(node.Changes) > 0
	}
	p.Findings = check.Fold(names, func(i int) []check.Finding { return p.Nodes[i].Findings })
	for _, f := range p.MapFindings {
		p.Findings = append(p.Findings, check.Shared{Finding: f.Finding})
	}
	if p.BurnIn != nil {
		// These say that a count of errors may be old, and the burn-in has told whether it grows.
		p.Findings = slices.DeleteFunc(p.Findings, func(f check.Shared) bool {
			return f.Severity == check.Info && (f.Code == fabric.CodeErrors || f.Code == topology.CodeErrors)
		})
	}
	slices.SortStableFunc(p.Findings, func(a, b check.Shared) int { return a.Severity.Rank() - b.Severity.Rank() })
	p.Measured += len(p.Pairs)
	if p.BurnIn != nil {
		p.Measured += len(p.BurnIn.Rails)
	}
	p.Severity, p.Verdict = p.verdict()
}

func (p *page) verdict() (check.Severity, string) {
	counts := map[check.Severity]int{check.Fail: len(p.Silent), check.Warn: len(p.Blames)}
	for _, f := range p.Findings {
		counts[f.Severity]++
	}
	found := "The checks found " + text.Count(counts[check.Fail], "fault") + " and " + text.Count(counts[check.Warn], "warning") + "."
	switch {
	case counts[check.Fail] > 0:
		return check.Fail, found
	case counts[check.Warn] > 0:
		return check.Warn, found
	case p.BurnIn != nil && p.BurnIn.Verdict == burnin.Fail:
		return check.Info, "The checks found no fault beyond what the burn-in has brought out."
	case slices.ContainsFunc(p.Nodes, func(n Node) bool { return n.HasGaps }):
		return check.Info, "The checks found no fault in what they could look at. The notes name what they could not."
	case p.Measured == 0:
		return check.Info, "The checks found no fault. Nothing has been measured, so nothing here proves that RDMA works."
	}
	return "good", "The checks found no fault. The measurements below are from the times that they name."
}

func firmwareOf(nodes []Node) (all []firmware) {
	for _, node := range nodes {
		for _, port := range node.Ports {
			if port.Firmware == "" || port.PCIAddress == "" && port.BoardID == "" {
				continue
			}
			i := slices.IndexFunc(all, func(f firmware) bool {
				return f.Card == port.Card && f.Board == port.BoardID && f.Version == port.Firmware
			})
			if i < 0 {
				i, all = len(all), append(all, firmware{Card: port.Card, Board: port.BoardID, Version: port.Firmware})
			}
			if !slices.Contains(all[i].Nodes, node.Name) {
				all[i].Nodes = append(all[i].Nodes, node.Name)
			}
		}
	}
	for i, one := range all {
		all[i].Differs = slices.ContainsFunc(all,
			func(f firmware) bool { return f.Board == one.Board && f.Board != "" && f.Version != one.Version })
	}
	slices.SortStableFunc(all, func(a, b firmware) int {
		return cmp.Or(strings.Compare(a.Card, b.Card), strings.Compare(a.Board, b.Board))
	})
	return all
}

// Redact replaces the names, addresses and GUIDs.
func (r Report) Redact(with *redact.Redactor) (Report, error) {
	for _, node := range slices.Concat(r.Nodes, r.Silent) {
		with.AddHosts(node.Name, node.OwnName)
		for _, result := range node.Results {
			with.AddHosts(result.Peer)
		}
	}
	for _, pair := range r.Pairs {
		with.AddHosts(pair.Client, pair.Server)
	}
	addName := func(node topology.Node) {
		if host, _ := node.Host(); host != "" {
			with.AddHosts(strings.Fields(node.Name)[0])
		} else if node.Name != node.GUID {
			with.AddPhrase(string(node.Kind), node.Name)
		}
	}
	if r.Map != nil {
		for _, node := range slices.Concat(r.Map.Nodes, r.Gone) {
			addName(node)
		}
	}
	redacted, err := redact.Value(with, r)
	redacted.Redacted = true
	if redacted.Map != nil {
		redacted.Map.Merge(&topology.Map{}) // so that it knows its nodes by their new GUIDs
	}
	return redacted, err
}
