#!/bin/sh
# Written by rdma-setup. It only prints, and never fails the upgrade.
{{.When}}[ -x {{.Program}} ] &&
	timeout 5 {{.Program}} reinstall --check --brief </dev/null >&2
exit 0
