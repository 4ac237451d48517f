# The npm package.

APT += faketime git
BENCHES += bench-node
.PHONY: node-dev bun test-node test-node-install soak-node lint-node bench-node

NPM_CI := npm ci --ignore-scripts --no-audit --no-fund

node_modules/.package-lock.json: package-lock.json
	$(NPM_CI)

# The tools, and a debug addon. Scripts inside the checkout can then import 'tslock'.
node-dev: node_modules/.package-lock.json
	node node/build.js

# Apart from package.json, whose tools every install from a git URL downloads.
BUN := $(CARGO_TARGET_DIR)/bun
bun: $(BUN)/node_modules/.package-lock.json
$(BUN)/node_modules/.package-lock.json:
	npm install --prefix $(BUN) --ignore-scripts --no-audit --no-fund bun@1.5.0

INSTALL_TESTS += test-node-install
# Most of these tests sleep, so more can run at once than there are cores.
test-node: packages node-dev bun
	node --test --test-concurrency=4 --test-reporter=spec node/test/*.test.mjs

test-node-install: packages node-dev
	node --test --test-reporter=spec node/test/install.mjs

SOAKS += soak-node
soak-node: packages node-dev
	node --test --test-reporter=spec node/test/replicas.soak.mjs

lint: lint-node
lint-node: node_modules/.package-lock.json
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc
	@test "$$(node -p 'require("./package.json").version')" = "$(VERSION)" \
		|| { echo "package.json's version is not $(VERSION), as in Cargo.toml; run make version" >&2; exit 1; }

bench-node: packages
	cd benches/node && $(NPM_CI)
	node node/build.js --release
	mkdir -p $(CARGO_TARGET_DIR)/bench
	node benches/node.mjs > $(CARGO_TARGET_DIR)/bench/node.jsonl
