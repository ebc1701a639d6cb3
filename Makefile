VERSION  ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
FUZZTIME ?= 2m
BENCH    ?= .

PULSAR_VERSIONS   ?= 4.2.4 5.0.1
ZOOKEEPER_VERSION ?= 3.9.6

BIN     := $(CURDIR)/bin
MODULE  := github.com/ledgermeta/ledgermeta
LINTER  := $(BIN)/golangci-lint-v2.15.0
PULSAR  := internal/testing/pulsar
REQUIRE := LEDGERMETA_REQUIRE_ZOOKEEPER=1 LEDGERMETA_REQUIRE_JAVA=1

export ZOOKEEPER_HOME ?= $(BIN)/zookeeper-$(ZOOKEEPER_VERSION)

.PHONY: build run test test-pulsar lint portable fuzz soak bench chart generate dist deps

build: ## the tool, as bin/ledgermeta
	go build -ldflags "-X main.version=$(VERSION)" -o $(BIN)/ ./cmd/ledgermeta

run: ## the example broker; STORE=zk://host:2181 runs it on ZooKeeper
	go run ./examples/broker -store '$(STORE)'

test: deps ## every test, with the race detector and a real ZooKeeper
	$(REQUIRE) CGO_ENABLED=1 go test -race -count=1 -timeout 30m -skip '^TestSubjectsAgree$$' ./...
	go test -count=1 ./bench # the race detector would take minutes over the peers' code

test-pulsar: deps ## the library and the tool beside a real broker of each version; ARGS go to go test
	scripts/install-pulsar $(BIN)/pulsar $(PULSAR_VERSIONS)
	cd $(PULSAR) && $(REQUIRE) PULSAR_JARS=$(BIN)/pulsar PULSAR_VERSIONS='$(PULSAR_VERSIONS)' \
		go test -count=1 -timeout 30m -parallel 4 -v . $(ARGS)

lint: $(LINTER) ## gofmt, go vet, golangci-lint and a tidy go.mod
	@test -z "$$(gofmt -l .)" || { echo "gofmt would change:"; gofmt -l .; exit 1; }
	for module in . $(PULSAR); do (cd $$module && go vet ./... && $(LINTER) run && go mod tidy -diff) || exit 1; done

portable: ## the formats on 32 bits, and builds for other systems
	GOARCH=386 go test -count=1 ./codec ./ledgerinfo ./internal/format/column ./internal/format/lzblock ./internal/format/wire ./internal/format/zframe
	GOOS=windows go vet ./...
	GOOS=darwin GOARCH=arm64 go vet ./...

fuzz: ## each fuzz target for FUZZTIME
	scripts/fuzz $(FUZZTIME)

soak: deps ## 1,000,000 operations and 1,000 faults on three servers
	$(REQUIRE) go test -count=1 -timeout 2h -v -run '^(TestSoak|TestTrimOfManyLedgers)$$' ./store -soak

bench: deps ## the benchmarks that match BENCH, beside Pulsar and other peers, as a table; needs protoc
	@scripts/install-pulsar $(BIN)/pulsar 5.0.1
	@PULSAR_JARS=$(BIN)/pulsar go test ./bench -run '^$$' -bench '$(BENCH)' -skip Profile -benchtime 1x -timeout 2h \
		>$(BIN)/bench.txt || { tail -n 30 $(BIN)/bench.txt; exit 1; }
	@printf '| Work | Ours | Peer | Times as fast |\n|---|---|---|---|\n'
	@grep '^|' $(BIN)/bench.txt

chart: ## docs/performance.svg, from the table in docs/performance.md
	go run ./bench/chart <docs/performance.md >docs/performance.svg

generate: ## the generated code; needs protoc
	GOBIN=$(BIN) go install google.golang.org/protobuf/cmd/protoc-gen-go
	GOBIN=$(BIN) go install github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.0
	PATH="$(BIN):$$PATH" protoc --go_out=paths=source_relative:. internal/format/pb/ledger.proto internal/format/streampb/stream.proto
	sed 's|^package .*|package ledgermeta.bench;|; s|/internal/format/pb|/bench/internal/vtpb|' internal/format/pb/ledger.proto >$(BIN)/peer.proto
	PATH="$(BIN):$$PATH" protoc -I $(BIN) --go_out=paths=source_relative:bench/internal/vtpb --go-vtproto_out=paths=source_relative:bench/internal/vtpb \
		--go-vtproto_opt=features=marshal+unmarshal_unsafe+size+pool \
		$(foreach m,ManagedLedgerInfo LedgerInfo OffloadContext OffloadDriverMetadata ManagedCursorInfo MessageRange,--go-vtproto_opt=pool=$(MODULE)/bench/internal/vtpb.$(m)) \
		peer.proto
	sed 's|github.com/planetscale/vtprotobuf/protohelpers|$(MODULE)/bench/internal/vtpb/protohelpers|' bench/internal/vtpb/peer_vtproto.pb.go >$(BIN)/peer.go.txt
	mv $(BIN)/peer.go.txt bench/internal/vtpb/peer_vtproto.pb.go

dist: ## archives for Linux and macOS, and of the source, in dist/
	scripts/dist $(VERSION)

deps:
	@scripts/install-test-deps
	@scripts/install-zookeeper $(ZOOKEEPER_HOME) $(ZOOKEEPER_VERSION)

$(LINTER):
	GOTOOLCHAIN=auto GOBIN=$(BIN) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
	mv $(BIN)/golangci-lint $@
