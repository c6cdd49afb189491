package network

import (
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/steps/step"
)

// railsRecord lists the fabric's ports that have had a link at a set-up.
var railsRecord = step.Record[[]fabric.Rail]{Name: "rails"}

// lastRails reads the rails of the last set-up. The end of a run reports a record that is damaged.
func lastRails(survey *hw.Survey, records step.Records) []fabric.Rail {
	if rails, _ := railsRecord.Read(records); rails != nil {
		return rails
	}
	// The first release noted only the rates of all active ports. The fastest of those were the rails.
	var rails []fabric.Rail
	then, _ := baselineRecord.Read(records)
	fastest := 0.0
	for _, was := range then {
		if was.Property == rateOfPort {
			name := strings.Replace(strings.TrimSuffix(was.Subject, " port 1"), " port ", "/", 1)
			rails = append(rails, fabric.Rail{Name: name, Socket: name, Gbps: hw.RateGbps(was.Value)})
			fastest = max(fastest, hw.RateGbps(was.Value))
		}
	}
	rails = slices.DeleteFunc(rails, func(rail fabric.Rail) bool { return rail.Gbps < fastest })
	for i, rail := range rails {
		if ports := survey.PortsOnceNamed(rail.Name); len(ports) == 1 {
			rails[i].Socket = survey.Socket(ports[0])
			if !ports[0].InfiniBand {
				rails[i].Gbps = 0 // an Ethernet port's rate is not its speed
			}
		}
	}
	return rails
}

func recallRails(survey *hw.Survey, look *step.Look) {
	var sockets []string
	for _, rail := range lastRails(survey, look.Records) {
		sockets = append(sockets, rail.Socket)
		survey.RecallName(rail.Name, rail.Socket)
	}
	survey.RecallRails(sockets)
}

// rememberRails keeps a rail that is down on the list, and forgets one that is gone or has been given another role.
func rememberRails(look *step.Look) error {
	survey := look.Survey()
	then, now := lastRails(survey, look.Records), []fabric.Rail{}
	for _, port := range survey.Rails() {
		rail := fabric.Rail{Name: port.Name(), Socket: survey.Socket(port), Gbps: survey.Gbps(port)}
		if port.Linked() || port.Active() {
			now = append(now, rail)
		} else if i := slices.IndexFunc(then, func(was fabric.Rail) bool { return was.Socket == rail.Socket }); i >= 0 {
			now = append(now, then[i])
		}
	}
	return railsRecord.Write(look.Records, now)
}

func yardsticks(exam *step.Exam) func() fabric.Yardsticks {
	return func() fabric.Yardsticks {
		expected, _ := fabric.ParseExpectation(step.First(exam.Answers[expectKey.Name])) // none was stated
		return fabric.Yardsticks{LastSetUp: lastRails(exam.Survey, exam.Records), Expected: expected}
	}
}
