GOLANGCI_LINT = go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
LAB = go test -tags lab -count=1 -timeout 120m -v ./internal/lab/scenarios -run

.PHONY: build test lint lab lab-core lab-everyday lab-drivers lab-kernel bench-build

build:
	CGO_ENABLED=0 go build -trimpath -o bin/rdma-setup .

test:
	go test ./...

lint:
	go vet -tags lab ./...
	$(GOLANGCI_LINT) run

# The lab targets boot virtual machines. .ci/install lists what they need.
lab:
	.ci/install $(KERNEL_TOOLS)
	$(LAB) .

lab-core:
	$(LAB) 'TestCore'

lab-everyday:
	$(LAB) 'TestOrdinaryUser|TestPractice|TestSubnetManager'

# These three also need the kernel's source and build tools on this machine.
KERNEL_TOOLS = bc bison cpio debhelper dpkg-dev flex gcc kmod libc6-dev libdw-dev libelf-dev libssl-dev linux-headers-amd64 linux-source-6.1 rsync xz-utils zstd

lab-drivers:
	.ci/install $(KERNEL_TOOLS)
	$(LAB) 'TestDriver'

lab-kernel:
	.ci/install $(KERNEL_TOOLS)
	$(LAB) 'TestWholeKernel'

bench-build:
	.ci/install $(KERNEL_TOOLS)
	$(LAB) '^$$' -bench DriverAgainstKernel -benchtime 1x
