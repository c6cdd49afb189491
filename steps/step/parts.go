package step

// Parts adjusts how a step's parts are taken back once the answers no longer ask for them. Most steps need none of it:
// an optional step goes whole when it is no longer chosen, and a part goes when its list no longer has its entry.
type Parts struct {
	// Risk is what an unattended run must accept for that, and for removing a node whose items of this step others use.
	// By default it is "withdraw".
	Risk Risk
	// Wanted reports whether the answers still ask for a part, where its list alone does not tell.
	Wanted func(look *Look, part Part) bool
	// Forget drops the further answers that would bring back a part which has been undone.
	Forget func(look *Look, part Part)
	// Keep puts back the further answers that ask for a part which has stayed.
	Keep func(look *Look, part Part)
	// Recognise fills in what the changes serve which an earlier release has journalled. They are in their order.
	Recognise func(actions []Action)
}

// Item is one thing that a step has set up, as it is now.
type Item struct {
	// Step is filled in by the engine.
	Step string
	// Kind is a word or two, such as "Share", and What says the rest.
	Kind string
	What string
	// Mark is Good only for what was seen to work.
	Mark Mark
	// Part is set where it can be taken away by itself.
	Part Part
	// Offers has the names by which other nodes can depend on it, and Uses is such a name. A user is taken away before what it uses.
	Offers []string
	Uses   string
}
