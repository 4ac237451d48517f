# The npm package.

.PHONY: node-dev test-node lint-node dist-node

node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

# The tools, and a debug addon. Scripts inside the checkout can then import 'tslock'.
node-dev: node_modules/.package-lock.json
	node node/build.js

lint: lint-node
lint-node: node_modules/.package-lock.json
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc
	@test "$$(node -p 'require("./package.json").version')" = "$(VERSION)" \
		|| { echo "package.json's version is not $(VERSION), as in Cargo.toml" >&2; exit 1; }

dist: dist-node
dist-node:
	mkdir -p dist
	npm pack --pack-destination dist
