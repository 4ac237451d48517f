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
VENV := $(CARGO_TARGET_DIR)/venv

.DEFAULT_GOAL := build
.NOTPARALLEL:
.PHONY: build test lint install bench dist

include $(sort $(wildcard mk/*.mk))

# The first tests mostly sleep, so the release build for the rest is made meanwhile. If that fails,
# it fails again there.
test: packages
	nice $(MAKE) --silent build CARGO="$(CARGO) --quiet" & \
		$(MAKE) $(TESTS); status=$$?; wait; exit $$status
	$(MAKE) $(RELEASE_TESTS)

bench: $(BENCHES)
	@$(PYTHON) benches/report.py $(CARGO_TARGET_DIR)/bench
