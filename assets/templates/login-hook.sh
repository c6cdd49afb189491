# Written by rdma-setup: silent unless this kernel or the next lacks RDMA.
if [ -t 1 ] && [ -x {{.}} ]; then
	timeout 5 {{.}} reinstall --check --brief </dev/null || true
fi
