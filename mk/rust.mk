# The crate and the command.

APT += memcached sasl2-bin libsasl2-modules nutcracker libnss-wrapper
.PHONY: test-rust lint-rust
# The bindings are tested from their own languages.
CORE := --workspace --exclude tslock-ffi --exclude tslock-node --exclude tslock-python

# Most of these tests sleep, so more can run at once than there are cores.
test-rust: packages venv
	$(CARGO) test --locked --features full $(CORE) --no-fail-fast -- --test-threads=8

lint: lint-rust
lint-rust:
	$(CARGO) fmt --all --check
	$(CLIPPY)
	$(CARGO) clippy --locked --no-default-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --locked --no-deps --features full
	$(RUST_API) | diff -u tests/rust-api.txt - || \
		{ echo "Rust's public API has changed. If that is meant, run \`make rust-api\`." >&2; exit 1; }

RUST_API := $(PYTHON) scripts/rust_api.py $(CARGO_TARGET_DIR)/doc/tslock
.PHONY: rust-api
rust-api:
	$(CARGO) doc --locked --no-deps --features full
	$(RUST_API) > tests/rust-api.txt

BENCHES += bench-rust
.PHONY: bench-rust
bench-rust: packages
	mkdir -p $(CARGO_TARGET_DIR)/bench
	$(CARGO) bench --locked --features full --bench memcached > $(CARGO_TARGET_DIR)/bench/rust.jsonl
