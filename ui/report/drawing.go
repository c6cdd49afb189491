package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"rdma-setup/hw/fabric/topology"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
)

// drawing is the cable map as shapes: a row of boxes for each level of switches, and under each leaf a dot for each adapter.
type drawing struct {
	Width, Height int
	Boxes         []box
	Lines         []line
	Dots          []dot
}

type box struct {
	X, Y         int
	Label, Title string
}

type line struct {
	X1, Y1, X2, Y2 int
	Class, Title   string
}

type dot struct {
	X, Y         int
	Class, Title string
}

const (
	boxWidth, boxHeight = 120, 30
	column, row         = 136, 110
	dotsInRow, dotStep  = 8, 14
)

func draw(m *topology.Map, findings []topology.Finding) *drawing {
	hubs, byLevel := m.Hubs(), map[int][]*topology.Hub{}
	if len(hubs) == 0 {
		return nil
	}
	d := &drawing{}
	for _, hub := range hubs {
		byLevel[hub.Level] = append(byLevel[hub.Level], hub)
		d.Width = max(d.Width, len(byLevel[hub.Level])*column)
	}
	places := map[string]box{}
	for height, level := range slices.Backward(slices.Sorted(maps.Keys(byLevel))) {
		for i, hub := range byLevel[level] {
			x := (2*i+1)*d.Width/(2*len(byLevel[level])) - boxWidth/2
			places[hub.GUID] = box{x, (len(byLevel)-1-height)*row + 4, ending(hub.ShortName(), 16), hub.Label}
			d.Boxes = append(d.Boxes, places[hub.GUID])
		}
	}
	of := topology.ByLink(findings)
	describe := func(link topology.Link) (class, title string) {
		if own := of(link); len(own) > 0 && own[0].Severity != check.Info {
			return string(own[0].Severity), own[0].Observed
		}
		return "good", link.String() + ", " + link.Rate()
	}
	links := slices.Clone(m.Links)
	for _, f := range findings {
		if f.Severity == check.Fail && f.Link != nil {
			links = append(links, *f.Link) // one that is gone
		}
	}
	dots, drawn := map[string]int{}, map[[2]string]bool{}
	for _, link := range links {
		from, isPlaced := places[link.A.GUID]
		to, isSwitch := places[link.B.GUID]
		class, title := describe(link)
		switch pair := [2]string{link.A.GUID, link.B.GUID}; {
		case !isPlaced || m.Node(link.B.GUID).IsBuiltIn():
		case !isSwitch:
			n := dots[link.A.GUID]
			dots[link.A.GUID]++
			d.Dots = append(d.Dots, dot{from.X + 11 + n%dotsInRow*dotStep, from.Y + boxHeight + 12 + n/dotsInRow*dotStep, class, title})
			d.Height = max(d.Height, d.Dots[len(d.Dots)-1].Y+dotStep)
		case class != "good" || !drawn[pair]:
			drawn[pair] = true
			d.Lines = append(d.Lines, line{from.X + boxWidth/2, from.Y, to.X + boxWidth/2, to.Y + boxHeight, class, title})
		}
	}
	// What is at fault is drawn last, and so on top.
	slices.SortStableFunc(d.Lines, func(a, b line) int {
		return map[bool]int{true: 1}[a.Class != "good"] - map[bool]int{true: 1}[b.Class != "good"]
	})
	d.Height = max(d.Height, (len(byLevel)-1)*row+boxHeight+8)
	return d
}

// ending keeps the end of a long name, which is where like names differ.
func ending(name string, length int) string {
	if letters := []rune(name); len(letters) > length {
		return "…" + string(letters[len(letters)-length+1:])
	}
	return name
}

// heatMap is the pairs of a cluster as a grid. Each pair is in it twice, so that a bad node makes a cross.
type heatMap struct {
	Width, Height, Left, Top, Step int
	Labels                         []label
	Cells                          []cell
}

type label struct {
	At   int
	Name string
}

type cell struct {
	X, Y                 int
	Class, Figure, Title string
}

func newHeatMap(pairs []Pair) *heatMap {
	if len(pairs) == 0 {
		return nil
	}
	index := map[string]int{}
	for _, p := range pairs {
		index[p.Client], index[p.Server] = 0, 0
	}
	const widest, largestStep, leastLegible, margin = 880, 52, 11, 130
	h := &heatMap{Step: max(min(widest/len(index), largestStep), 1), Left: margin, Top: margin}
	names := slices.SortedFunc(maps.Keys(index), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	for i, name := range names {
		index[name] = i
		if i%((leastLegible+h.Step-1)/h.Step) == 0 {
			h.Labels = append(h.Labels, label{margin + i*h.Step + h.Step/2, ending(name, 16)})
		}
	}
	h.Width, h.Height = margin+len(names)*h.Step, margin+len(names)*h.Step
	for _, p := range pairs {
		figures := text.Rate(p.Gbps) + ", " + text.Measured(p.TypicalUS, "µs")
		c := cell{Class: "good", Title: fmt.Sprintf("%s to %s: %s", p.Client, p.Server, figures)}
		if h.Step == largestStep {
			c.Figure = text.Figure(p.Gbps)
		}
		switch {
		case p.Failure != "":
			c.Class, c.Figure, c.Title = "fail", "✗", p.Client+" to "+p.Server+": "+p.Failure
		case p.Slow:
			c.Class, c.Figure = "warn", "▼"+c.Figure
		}
		if h.Step < leastLegible {
			c.Figure = ""
		}
		for _, at := range [][2]int{{index[p.Client], index[p.Server]}, {index[p.Server], index[p.Client]}} {
			c.X, c.Y = margin+at[0]*h.Step, margin+at[1]*h.Step
			h.Cells = append(h.Cells, c)
		}
	}
	return h
}
