package hw

import (
	"fmt"
	"strconv"
	"strings"

	"rdma-setup/internal/host"
)

// PCIeLink is how a card is connected to its slot. It is zero where the kernel does not say, as in a virtual machine.
type PCIeLink struct {
	Speed, MaxSpeed float64 // GT/s
	Width, MaxWidth int
}

func readLink(view *host.View, dir string) PCIeLink {
	speed := func(file string) float64 {
		number, _, _ := strings.Cut(view.Text(dir+"/"+file), " ")
		value, _ := strconv.ParseFloat(number, 64)
		return value
	}
	return PCIeLink{speed("current_link_speed"), speed("max_link_speed"), view.Int(dir + "/current_link_width"), view.Int(dir + "/max_link_width")}
}

// Known reports whether the link could be read.
func (l PCIeLink) Known() bool { return l.Speed > 0 && l.Width > 0 }

// Downgraded reports whether the slot gives the card less than it can use.
func (l PCIeLink) Downgraded() bool {
	return l.Known() && (l.Speed < l.MaxSpeed || l.Width < l.MaxWidth)
}

func (l PCIeLink) String() string {
	link := fmt.Sprintf("%g GT/s x%d", l.Speed, l.Width)
	if l.Downgraded() {
		link += fmt.Sprintf(", though the card can do %g GT/s x%d", l.MaxSpeed, l.MaxWidth)
	}
	return link
}
