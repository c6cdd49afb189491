package step

// Board is the body of a Dashboard screen: rows that change from second to second, and a log.
type Board struct {
	Columns []string
	Rows    []BoardRow
	// Events is the log, newest first.
	Events []Fact
}

// BoardRow is one thing that is watched. The cursor stays with its value when the rows change.
type BoardRow struct {
	Value string
	Mark  Mark
	Cells []string
	// Share is how busy it is, from 0 to 1, and History how busy it was, oldest first. What is unknown is negative.
	Share   float64
	History []float64
	// Note ends the row.
	Note string
	// Detail gives the page behind the row. It does no I/O.
	Detail func() Screen `json:"-"`
}

// Branch is a line of a Tree screen, with the lines under it.
type Branch struct {
	Mark Mark
	// Label is what a search looks in, with Aside, which is shown more faintly.
	Label, Aside string
	// Detail is shown while the cursor is on the line.
	Detail   string
	Open     bool
	Branches []Branch
}
