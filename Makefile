GOLANGCI_LINT = go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
LAB = go test -tags lab -count=1 -timeout 120m -v ./internal/lab/scenarios -run

.PHONY: build test lint lab lab-core lab-everyday

build:
	CGO_ENABLED=0 go build -trimpath -o bin/rdma-setup .

test:
	go test ./...

lint:
	go vet -tags lab ./...
	$(GOLANGCI_LINT) run

# The lab targets boot virtual machines. .ci/install lists what they need.
lab:
	$(LAB) .

lab-core:
	$(LAB) 'TestCore'

lab-everyday:
	$(LAB) 'TestOrdinaryUser|TestPractice|TestSubnetManager'
