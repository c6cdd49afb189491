package change

import (
	"context"
	"path"

	"rdma-setup/internal/host"
)

// Fetch makes an action of a download. The file appears only if its SHA-256 is the given one.
func Fetch(url, sha256, target string) Action {
	return Action{Kind: Download, Summary: "Download " + path.Base(url),
		File: File{URL: url, SHA256: sha256, Path: target}}
}

type downloader struct{}

func (downloader) preview(_ context.Context, _ *host.View, action Action, into *Preview) {
	into.Details = append(into.Details, "From "+action.URL, "Nothing is unpacked unless its SHA-256 is "+action.SHA256)
}

func (downloader) inverse(_ context.Context, view *host.View, action Action) ([]Action, error) {
	return []Action{removalOf(view, "Delete "+action.Path, []string{action.Path})}, nil
}

func (downloader) run(ctx context.Context, job *job) error {
	return job.machine.Download(ctx, job.URL, job.SHA256, job.Path, func(done float64) { job.tell(done, "") })
}
