package network

import (
	"cmp"
	"context"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/steps/step"
)

// baselineRecord is how the ports were when set-up last finished with one of them active.
var baselineRecord = step.Record[baseline]{Name: "baseline"}

type baseline []reading

// reading is one value that is worth noticing a change in.
type reading struct {
	Property property `json:"property"`
	Subject  string   `json:"subject"` // a port, a device or an interface
	// Socket is the port's, or that of the device's first port. Earlier releases stored only the subject's name.
	Socket string `json:"socket,omitempty"`
	Value  string `json:"value"`
}

type property string

const (
	rateOfPort         property = "rate"
	firmwareOfDevice   property = "firmware"
	addressOfInterface property = "address"
)

// value is what was read of a subject, or "".
func (b baseline) value(p property, subject string) string {
	i := slices.IndexFunc(b, func(r reading) bool { return r.Property == p && r.Subject == subject })
	if i < 0 {
		return ""
	}
	return b[i].Value
}

// successor finds the present reading of what an earlier one was about, whatever that is called now.
func (b baseline) successor(survey *hw.Survey, was reading) reading {
	if was.Socket == "" && was.Property != addressOfInterface {
		was.Socket = survey.SocketOfLabel(was.Subject)
	}
	for _, now := range b {
		if now.Property == was.Property && cmp.Or(now.Socket, now.Subject) == cmp.Or(was.Socket, was.Subject) {
			return now
		}
	}
	return reading{Property: was.Property, Subject: was.Subject}
}

func readBaseline(survey *hw.Survey) baseline {
	var b baseline
	for _, device := range survey.Devices {
		if slices.ContainsFunc(device.Ports, hw.Port.Active) {
			b = append(b, reading{firmwareOfDevice, device.Name, survey.Socket(device.Ports[0]), survey.Text(device.File("fw_ver"))})
		}
	}
	for _, port := range survey.Ports() {
		if port.Active() {
			b = append(b, reading{rateOfPort, port.String(), survey.Socket(port), port.Rate})
		}
	}
	for _, link := range survey.Links {
		if len(link.Networks) > 0 && b.value(addressOfInterface, link.Name) == "" {
			b = append(b, reading{addressOfInterface, link.Name, "", link.Networks[0].String()})
		}
	}
	return b
}

// lastAddress is the one that an interface had at the last set-up, or "".
func lastAddress(look *step.Look, link string) string {
	then, _ := baselineRecord.Read(look.Records) // the end of the run reports a damaged one
	return then.value(addressOfInterface, link)
}

func driftCheck(exam *step.Exam) step.Check {
	return step.Check{
		Code: "setup.drift", Severity: step.Info,
		Why: "What has changed since RDMA was last seen working is the first place to look.",
		Look: func(_ context.Context, found *step.Collector) {
			then, _ := baselineRecord.Read(exam.Records) // without it there is nothing to compare with
			if len(then) == 0 || !exam.Works() {
				return
			}
			present := readBaseline(exam.Survey)
			for _, was := range then {
				if now := present.successor(exam.Survey, was); now.Value != was.Value {
					what := "the " + string(was.Property) + " of " + now.Subject
					found.Add(what, "If that is meant, run rdma-setup again to take note of it.",
						"Since set-up, %s has gone from %s to %s.", what, was.Value, cmp.Or(now.Value, "nothing"))
				}
			}
		},
	}
}
