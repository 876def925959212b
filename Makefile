export CGO_ENABLED = 0
# With no source paths in them, compiled packages serve every checkout.
export GOFLAGS += -trimpath
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The linter's cache holds absolute paths, so findings from another checkout would escape this one's exclusions.
export GOLANGCI_LINT_CACHE = $(CURDIR)/.tools/lint-cache

TEST = BELAY_TEST_BINARY=$(CURDIR)/bin/belay scripts/with-postgres go test

.PHONY: build run deps test race trials clients bench precision docs lint

build:
	go build -o bin/belay ./cmd/belay

# The practice run: a scripted agent, a billing site, and you.
run: build
	@scripts/install-chromium
	@bin/belay demo

deps:
	@scripts/install-chromium
	@scripts/test-deps

# The driver is tested again on the full Chromium, which differs from the headless shell.
test: build deps
	RAPID_SEED=1 RAPID_NOFAILFILE=true $(TEST) -count=1 -timeout 12m ./...
	full="$$(scripts/full-chromium)" && BELAY_BROWSER="$$full" go test -count=1 -timeout 6m ./browser/tools

# Every test, and the daemon under them, with the race detector.
race: deps
	CGO_ENABLED=1 go build -race -o bin/belay ./cmd/belay
	CGO_ENABLED=1 $(TEST) -race -count=1 -timeout 60m ./...

# The long forms of the trials that "test" runs briefly.
trials: build deps
	BELAY_LONG=1 $(TEST) -count=1 -timeout 120m -v -run Trial ./...

# Real MCP clients, with no network: the Codex CLI and the conformance suite. It needs Linux.
clients: build deps
	@scripts/client-deps
	BELAY_LONG=1 BELAY_TEST_BINARY=$(CURDIR)/bin/belay go test -count=1 ./e2e/realclients

# BENCH picks benchmarks by name.
BENCH = .
bench: build deps
	@scripts/walk-deps
	$(TEST) -p 1 -timeout 60m -run '^$$' -bench '$(BENCH)' ./...

# How well belay tells reads from changes: on the corpus in browser/corpus, and on walks through real applications.
precision: build
	@scripts/install-chromium
	@scripts/walk-deps
	BELAY_LONG=1 BELAY_TEST_BINARY=$(CURDIR)/bin/belay go test -p 1 -count=1 -v -run Precision ./browser/classify ./browser/intent ./e2e/walks

# Remakes the manual's generated pages, and the pictures in its guides.
docs: build deps
	go test -count=1 ./cmd/belay -run Reference -rewrite
	$(TEST) -count=1 ./e2e -run Guide -pictures

lint: deps
	@scripts/lint-deps
	golangci-lint run ./...
	GOOS=darwin go vet ./cmd/belay
	e2e/node_modules/.bin/tsc -p tsconfig.json
