# The quick check, and the rules for dependencies and the compiler.

RUST_VERSION := $(shell sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
CARGO_DENY ?= $(CARGO_TARGET_DIR)/cargo-deny/bin/cargo-deny
EVERYTHING := --locked --workspace --all-targets --features full
CLIPPY := $(CARGO) clippy $(EVERYTHING) -- -D warnings
.PHONY: check lint-dependencies test-rust-version

# It starts no server and installs no system package. The simulation is left to `make test-rust`.
check: venv lint-node
	$(CARGO) fmt --all --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(CLIPPY)
	$(CARGO) test --locked --quiet --features full $(CORE) --lib --test testing -- --skip simulation::

# Debian has no cargo-deny, so this is not part of `make lint`.
lint-dependencies: $(CARGO_DENY)
	$(CARGO_DENY) --locked --workspace check --deny warnings licenses bans sources

$(CARGO_TARGET_DIR)/cargo-deny/bin/cargo-deny:
	@command -v micromamba >/dev/null || \
		{ echo "install micromamba, or set CARGO_DENY to the path of a cargo-deny" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CARGO_TARGET_DIR)/cargo-deny \
		--channel conda-forge cargo-deny=0.19

# If the usual compiler is the oldest supported one, this shares the work of `make lint`.
# If not, rustup fetches that.
OLDEST_CHECK = $(if $(filter $(RUST_VERSION).%,$(shell rustc --version)),$(CLIPPY),\
	rustup run --install $(RUST_VERSION) cargo check $(EVERYTHING))
test-rust-version:
	$(OLDEST_CHECK)
