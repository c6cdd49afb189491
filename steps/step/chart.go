package step

// Shape is a way of drawing measurements.
type Shape int

// The shapes.
const (
	Timeline  Shape = iota // one bar for each second
	Histogram              // how many samples there are of each value
	Curve                  // a line through one sample for each label
	HeatMap                // a grid of cells
)

// Chart is a series of measurements.
type Chart struct {
	Shape   Shape
	Title   string
	Unit    string
	Samples []float64
	Slots   int      // how many samples there will be
	Ceiling float64  // the most that a sample could be; 0 where that is unknown
	Labels  []string // of a curve's slots, or of a histogram's Points
	Points  []float64
	Cells   [][]Cell // of a heat map, by row
}

// Cell is one place on a heat map. A Neutral one has not been measured.
type Cell struct {
	Mark  Mark
	Value float64
}
