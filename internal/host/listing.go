package host

import (
	"io/fs"
	"strings"
	"testing/fstest"
)

// FromListing builds a machine in memory from a listing, one file a line:
//
//	/path: content      a line of a file; repeat the path for more lines
//	/path -> target     a link
//	$ program args: out a line that a query prints; after "!" in place of "$", the query fails
//
// Other lines are comments. The tour's sample node and the tests' machines are written this way.
func FromListing(listing string) *View {
	files, replies := fstest.MapFS{}, cannedPrograms{}
	for line := range strings.Lines(listing) {
		line = strings.TrimSpace(line)
		name, content, hasContent := strings.Cut(line+" ", ": ")
		content = strings.TrimSuffix(content, " ") + "\n"
		switch {
		case strings.HasPrefix(line, "$ "), strings.HasPrefix(line, "! "):
			replies[name[2:]] = cannedReply{replies[name[2:]].output + content, line[0] == '!'}
		case !strings.HasPrefix(line, "/"):
		case hasContent:
			appendFile(files, name, content)
		default:
			name, target, _ := strings.Cut(line, " -> ")
			files[relative(name)] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
		}
	}
	view := &View{files: files}
	if len(replies) > 0 {
		view.programs = replies
	}
	return view
}

func appendFile(files fstest.MapFS, name, content string) {
	name = relative(name)
	if files[name] == nil {
		files[name] = &fstest.MapFile{Mode: 0o644}
	}
	files[name].Data = append(files[name].Data, content...)
}
