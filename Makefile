# The entry points. Each part of the project adds its own steps to them, in mk/.
#
#   make check     a quick check that needs no servers
#   make test      install what is missing, then run every test
#   make lint      formatters, linters and type checkers
#   make install   the command and the C library, under PREFIX (and DESTDIR)
#   make bench     lock plus unlock, beside a bare socket and the peers
#   make soak      the simulation and the torture test, at length
#   make fuzz      the parsers, under cargo-fuzz
#   make dist      this platform's packages, in dist/
#   make dist-all  every platform's

PREFIX ?= /usr/local
CARGO ?= cargo
PYTHON ?= python3

# Absolute, so that tests which build outside the checkout can share it.
export CARGO_TARGET_DIR ?= $(CURDIR)/target
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
export VENV := $(CARGO_TARGET_DIR)/venv

.DEFAULT_GOAL := build
.NOTPARALLEL:
.PHONY: build test ci-extras lint install bench dist

include $(sort $(wildcard mk/*.mk))

# Most tests sleep, so they run in lanes side by side. A lane shows a step's output when it ends.
LANE := $(MAKE) --jobs --output-sync=target --keep-going
# The other lanes' builds and installs replace files in target/debug, so Rust's has its own.
RUST_LANE := $(LANE) CARGO_TARGET_DIR=$(CARGO_TARGET_DIR)/rust VENV=$(VENV)

test: packages venv
	scripts/side-by-side '$(RUST_LANE) test-rust' '$(LANE) $(TESTS) $(INSTALL_TESTS)' \
		'nice $(LANE) build && $(LANE) $(RELEASE_TESTS)'

# What `.ci/run` does beside `make test`. The servers and cargo-deny come from conda-forge.
ci-extras:
	$(RUST_LANE) test-oracle-mysql test-kubernetes test-mongodb test-dynamodb
	nice $(RUST_LANE) lint-rust lint-dependencies test-rust-version lint-windows

bench: $(BENCHES)
	@$(PYTHON) benches/report.py $(CARGO_TARGET_DIR)/bench
