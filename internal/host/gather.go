package host

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// Gather reads something for each item, and keeps their order. Local files are read side by side,
// since a server has many adapters, and some of their sysfs files wait for the firmware.
func Gather[Item, Result any](view *View, items []Item, read func(Item) Result) []Result {
	results, readers := make([]Result, len(items)), 1
	if view.local {
		readers = min(runtime.GOMAXPROCS(0), len(items))
	}
	// Each reader takes the next unread item, so that none is left waiting behind a slow one.
	unread := make(chan int, len(items))
	for i := range items {
		unread <- i
	}
	close(unread)
	var reading sync.WaitGroup
	for range readers {
		reading.Go(func() {
			for i := range unread {
				results[i] = read(items[i])
			}
		})
	}
	reading.Wait()
	return results
}

// Meanwhile starts a reading, and returns a function that waits for it. Other files than local ones are read only then.
func Meanwhile[Result any](view *View, read func() Result) (wait func() Result) {
	wait = sync.OnceValue(read)
	if view.local {
		go wait()
	}
	return wait
}

// Pause waits, and reports whether the time passed without a cancellation.
func Pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
