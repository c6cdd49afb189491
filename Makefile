GOLANGCI_LINT = go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
LAB = go test -tags lab -count=1 -timeout 120m -v ./internal/lab/scenarios -run

.PHONY: build test lint lab lab-core lab-everyday lab-drivers lab-kernel bench-build lab-managers lab-source lab-fabric lab-faults lab-bench lab-reinstall lab-interruptions lab-cluster bench-cluster

build:
	CGO_ENABLED=0 go build -trimpath -o bin/rdma-setup .

test:
	go test ./...

lint:
	go vet -tags lab ./...
	$(GOLANGCI_LINT) run

# The lab targets boot virtual machines. .ci/install lists what they need.
lab:
	.ci/install $(KERNEL_TOOLS) $(MANAGERS) $(SOURCE_TOOLS) $(SIMULATOR)
	$(LAB) .

lab-core:
	$(LAB) 'TestCore'

lab-everyday:
	$(LAB) 'TestOrdinaryUser|TestPractice'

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

MANAGERS = createrepo-c dnf libarchive-tools makepkg pacman-package-manager rpm zstd zypper

lab-managers:
	.ci/install $(MANAGERS)
	$(LAB) 'TestRealPackageManagers|TestOpenMPI'

SOURCE_TOOLS = autoconf automake bison cmake cpio dpkg-dev flex gcc libc6-dev libibumad-dev libibverbs-dev libnl-3-dev libnl-route-3-dev \
	libpci-dev librdmacm-dev libtool libudev-dev pkg-config rpm

lab-source:
	.ci/install $(SOURCE_TOOLS)
	$(LAB) 'TestSource'

SIMULATOR = ibsim-utils infiniband-diags opensm

lab-fabric:
	.ci/install $(SIMULATOR)
	$(LAB) 'TestSimulatedFabric|TestSubnetManager'

lab-faults:
	$(LAB) 'TestFaults|TestAddresses'

lab-bench:
	.ci/install $(KERNEL_TOOLS) $(SOURCE_TOOLS)
	$(LAB) 'TestBench'

lab-reinstall:
	$(LAB) 'TestReinstall'

lab-interruptions:
	$(LAB) 'TestInterruptions'

CLUSTER = clustershell openssh-server

lab-cluster:
	.ci/install $(CLUSTER)
	$(LAB) 'TestCluster'

bench-cluster:
	.ci/install $(CLUSTER)
	$(LAB) '^$$' -bench ClusterDoctor -benchtime 3x
	go test ./internal/cluster -run '^$$' -bench .
