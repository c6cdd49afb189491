package host

import (
	"io/fs"
	"net/netip"
	"strings"
	"testing/fstest"
)

// FromListing builds a machine in memory from a listing, one file a line:
//
//	/path: content      a line of a file; repeat the path for more lines
//	/path -> target     a link
//	@ eth0 192.0.2.1/24 an address
//	$ program args: out a line that a query prints; after "!" in place of "$", the query fails
//
// Other lines are comments. The tour's sample node and the tests' machines are written this way.
func FromListing(listing string) *View {
	view, replies := Allow(FromFiles(ListedFiles(listing)), AnyQuery), cannedPrograms{}
	for line := range strings.Lines(listing) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "$ ") || strings.HasPrefix(line, "! ") {
			command, output, _ := strings.Cut(line[2:], ": ")
			replies[command] = cannedReply{replies[command].output + output + "\n", line[0] == '!'}
			view.programs = replies
		} else if words := strings.Fields(line); len(words) == 3 && words[0] == "@" {
			view.addresses = append(view.addresses, Address{words[1], netip.MustParsePrefix(words[2])})
		}
	}
	return view
}

// ListedFiles returns the files of a listing.
func ListedFiles(listing string) fstest.MapFS {
	files := fstest.MapFS{}
	for line := range strings.Lines(listing) {
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(line, "/") {
			continue
		}
		if name, content, isFile := strings.Cut(line+" ", ": "); isFile {
			appendFile(files, name, strings.TrimSuffix(content, " ")+"\n")
		} else {
			name, target, _ := strings.Cut(line, " -> ")
			files[relative(name)] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
		}
	}
	return files
}

func appendFile(files fstest.MapFS, name, content string) {
	name = relative(name)
	if files[name] == nil {
		files[name] = &fstest.MapFile{Mode: 0o644}
	}
	files[name].Data = append(files[name].Data, content...)
}
