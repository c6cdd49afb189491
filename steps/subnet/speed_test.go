package subnet_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/doctor"
	"rdma-setup/steps/steptest"
)

const slowAnswer = 500 * time.Millisecond

// slowManager has each sminfo take as long as on a busy fabric.
type slowManager struct {
	host.Programs
	asked *atomic.Int64
}

func (s slowManager) Run(ctx context.Context, command host.Command, onLine func(string)) error {
	if command.Args[0] == "sminfo" {
		s.asked.Add(1)
		time.Sleep(slowAnswer)
	}
	return s.Programs.Run(ctx, command, onLine)
}

// BenchmarkDoctorOnEightRails gives doctor's time as a multiple of one slow query's.
func BenchmarkDoctorOnEightRails(b *testing.B) {
	m, asked := eightRails(b, hosttest.Prints(steptest.MasterAnswers)), new(atomic.Int64)
	for _, program := range []string{"ibv_devinfo", "dmesg", "nft"} {
		m.On(program, hosttest.Missing)
	}
	all, _ := catalog.New(steps.All()...)
	for b.Loop() {
		doctor.Diagnose(b.Context(), all, hw.NewSurvey(host.Compose(m.Dir, slowManager{m.Machine, asked}).View), nil)
	}
	b.ReportMetric(float64(asked.Load())/float64(b.N), "slow-queries")
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(slowAnswer), "doctor/query")
}
