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
export BUILD_PROFILE ?= release

# Absolute, so that tests which build outside the checkout can share it.
export CARGO_TARGET_DIR ?= $(CURDIR)/target
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
export VENV := $(CARGO_TARGET_DIR)/venv
BUILT := $(CARGO_TARGET_DIR)/$(patsubst dev,debug,$(BUILD_PROFILE))

.DEFAULT_GOAL := build
.NOTPARALLEL:
.PHONY: build lanes test ci-extras soak soak-installs lint install bench dist

include $(sort $(wildcard mk/*.mk))

# Most tests sleep, so they run in lanes side by side. A lane shows a step's output when it ends.
LANE := $(MAKE) --jobs --output-sync=target --keep-going BUILD_PROFILE=dev
# A build or an install replaces files that another lane may be using, so each has its own folder.
# For the same reason, the install lane's tests don't load tslock's plugin into pytest.
RUST_LANE := $(LANE) CARGO_TARGET_DIR=$(CARGO_TARGET_DIR)/rust VENV=$(VENV)
INSTALL_LANE := $(LANE) CARGO_TARGET_DIR=$(CARGO_TARGET_DIR)/install VENV=$(VENV)

# A new folder starts with the dependencies that are compiled already.
lanes: packages examples-dev
	for lane in $(CARGO_TARGET_DIR)/rust $(CARGO_TARGET_DIR)/install; do \
		[ -d $$lane/debug ] || { mkdir -p $$lane && cp -a $(CARGO_TARGET_DIR)/debug $$lane; } || exit; \
	done

# The torture test starts so many processes that it would starve any test beside it.
# EXTRAS follow the shortest lane, since a fourth lane would only slow the others' servers.
test: lanes
	scripts/side-by-side '$(LANE) $(TESTS) $(EXTRAS)' '$(RUST_LANE) test-rust' \
		'$(INSTALL_LANE) test-node $(INSTALL_TESTS)'
	$(LANE) test-torture

# What `.ci/run` adds to `make test`. The servers and cargo-deny come from conda-forge.
ci-extras:
	$(RUST_LANE) test-oracle-mysql test-kubernetes test-mongodb test-dynamodb \
		lint-rust lint-dependencies test-rust-version lint-windows

# The simulation gives way to the tests on real time. The steps after the lanes would starve a test
# beside them.
soak: lanes
	scripts/side-by-side '$(LANE) $(SOAKS) soak-installs' '$(RUST_LANE) $(RUST_SOAKS)' \
		'nice $(INSTALL_LANE) soak-simulation' '$(INSTALL_LANE) test-windows soak-redis'
	$(LANE) soak-torture soak-load

# The tests of what is installed, on optimised builds, which take too long for `make test`.
# Python's installs from source are debug builds even here, and reuse what `python-dev` compiled.
soak-installs: python-dev
	$(MAKE) $(INSTALL_TESTS) BUILD_PROFILE=release

bench: $(BENCHES)
	@$(PYTHON) benches/report.py $(CARGO_TARGET_DIR)/bench
