package steps

import (
	"context"
	"time"
)

// settleTime is how long a port or a manager gets to come up after a change.
const settleTime = 30 * time.Second

// trial is what a step may use while it proves its work: a look, and a way to show and run measurements.
type trial struct {
	*look
	walk   *walk
	cancel func()
}

// await shows what watch sees until watch is content, and reports whether it was so in time.
func (t *trial) await(ctx context.Context, watch func() (seen string, content bool)) bool {
	for start := time.Now(); ; {
		seen, content := watch()
		if content {
			return true
		}
		screen := t.walk.working(seen, t.cancel)
		if screen.Work.Done = float64(time.Since(start)) / float64(settleTime); screen.Work.Done > 1 {
			return false
		}
		t.walk.Front.Show(screen)
		if !Pause(ctx, 500*time.Millisecond) {
			return false
		}
	}
}

// Pause reports whether the time passed without a cancellation.
func Pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// nothingToProve is embedded by steps that only look.
type nothingToProve struct{}

func (nothingToProve) prove(context.Context, *trial) (report, error) { return report{}, nil }
