package walk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// guardPatience leaves the wizard time to make the change, to wait for the admin, and to take the change back itself.
const guardPatience = 3 * confirmTime

// Guard is the service that change.PlanGuard starts. It waits until the change is settled or the wizard has gone,
// and then takes back what is unconfirmed. wizard is the process that made the change.
func Guard(ctx context.Context, machine *host.Machine, wizard int, log io.Writer) error {
	for start := time.Now(); ; {
		armed, err := change.GuardIsArmed(machine.View)
		if !armed {
			return err
		}
		executor, err := change.Open(machine)
		if err == nil {
			_, _ = fmt.Fprintln(log, "The change to the network was not confirmed, so it is taken back. See", executor.LogPath)
			return errors.Join(executor.TakeBackUnconfirmed(context.WithoutCancel(ctx), func(change.Update) {}), executor.Close())
		}
		if !errors.Is(err, host.ErrLocked) {
			return err
		}
		// A wizard that is suspended, or stuck on a dead terminal, would hold the lock for ever.
		if time.Since(start) > guardPatience && strings.HasPrefix(machine.Text(change.LockPath), fmt.Sprintf("process %d,", wizard)) {
			if process, err := os.FindProcess(wizard); err == nil {
				_ = process.Kill() // if it has just ended, so much the better
			}
		}
		if !host.Pause(ctx, time.Second) {
			return nil
		}
	}
}
