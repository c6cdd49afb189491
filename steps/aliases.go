package steps

import (
	"rdma-setup/steps/benchmark"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/undo"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/kernel"
	"rdma-setup/steps/step"
	"rdma-setup/steps/storage"
)

// The types of the screens are described in steps/step.
//
//revive:disable:exported
type (
	Front    = step.Front
	Kind     = step.Kind
	Screen   = step.Screen
	Frame    = step.Frame
	Stop     = step.Stop
	Mark     = step.Mark
	Fact     = step.Fact
	Question = step.Question
	Option   = step.Option
	Work     = step.Work
	Shape    = step.Shape
	Chart    = step.Chart
	Cell     = step.Cell
)

//revive:enable:exported

type (
	// Measurement says what to measure, and between which ends.
	Measurement = benchmark.Measurement
	// Measured is what came of a measurement.
	Measured = benchmark.Measured
	// Pending is a step that could not be planned or finished.
	Pending = walk.Pending
	// Next is what the user asked to do in place of finishing the walk.
	Next = walk.Next
)

// The kinds of screen.
const (
	Findings  = step.Findings
	Choice    = step.Choice
	Checklist = step.Checklist
	Text      = step.Text
	Review    = step.Review
	Progress  = step.Progress
	LiveChart = step.LiveChart
)

// The marks.
const (
	Neutral = step.Neutral
	Good    = step.Good
	Bad     = step.Bad
	Caution = step.Caution
	Waiting = step.Waiting
	Skipped = step.Skipped
)

// The shapes of chart.
const (
	Timeline  = step.Timeline
	Histogram = step.Histogram
	Curve     = step.Curve
	HeatMap   = step.HeatMap
)

// The things that can follow a walk.
const (
	NextTour     = walk.NextTour
	NextPractice = walk.NextPractice
	NextUndo     = walk.NextUndo
	NextSudo     = walk.NextSudo
)

const (
	// KeyImage is the answer that has the Kernel step install a kernel package.
	KeyImage = kernel.KeyImage
	// MaxAnswersSize bounds an answers file.
	MaxAnswersSize = answers.MaxSize
	// RiskCutStorage is the name of the risk of taking RDMA away from under storage that uses it.
	RiskCutStorage = storage.RiskCutStorage
	// RiskReboot is the name of the risk of restarting the machine.
	RiskReboot = catalog.RiskReboot
)

var (
	// ErrBack means that the user has gone back from a screen.
	ErrBack = step.ErrBack
	// ErrQuit means that the user has quit.
	ErrQuit = step.ErrQuit
	// ErrNoSuchRun means that undo was asked for a run of which nothing is in place.
	ErrNoSuchRun = undo.ErrNoSuchRun
)
