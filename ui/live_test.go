package ui

import (
	"io"
	"syscall"
	"testing"
	"time"

	"rdma-setup/steps/step"
)

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkLiveChart runs the real event loop and renderer under a reading a second, as a live test does.
func BenchmarkLiveChart(b *testing.B) {
	front := newWizard(nil, io.Discard, func() {})
	go func() { _, _ = front.program.Run() }()
	defer front.program.Quit()
	screen := screens()["chart"]
	start, used := time.Now(), processorTime(b)
	for b.Loop() {
		for second := range 10 {
			screen.Charts = []step.Chart{screen.Charts[0]}
			screen.Charts[0].Samples = []float64{91, 97, 95, 96, 92, 97, 95, 96, 94, 97}[:second+1]
			front.Show(screen)
			time.Sleep(time.Second)
		}
	}
	b.ReportMetric(100*float64(processorTime(b)-used)/float64(time.Since(start)), "%-of-a-core")
}
