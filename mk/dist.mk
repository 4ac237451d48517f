# The packages that install with no Rust. docs/install.md describes them. Not part of `make test`.

TARGETS ?= x86_64-unknown-linux-gnu x86_64-unknown-linux-musl \
	aarch64-unknown-linux-gnu aarch64-unknown-linux-musl \
	aarch64-apple-darwin x86_64-apple-darwin x86_64-pc-windows-gnu
DIST ?= dist
DIST_PROFILE ?= dist
MINGW := gcc-mingw-w64-x86-64-win32

# Cross builds use another linker, and would make the ordinary ones stale.
CROSS := $(CARGO_TARGET_DIR)/cross
DIST_TOOLS := $(CARGO_TARGET_DIR)/dist-tools
BUNDLE_LICENSES := $(CARGO_TARGET_DIR)/tools/bin/cargo-bundle-licenses
ACTIONLINT ?= $(CARGO_TARGET_DIR)/actionlint/bin/actionlint
WITH_DIST_TOOLS := PATH="$(DIST_TOOLS)/bin:$$PATH"
PACKAGE := $(WITH_DIST_TOOLS) python -B scripts/dist/package.py --version $(VERSION) \
	--share $(CROSS)/share --out "$(DIST)"
DIST_STEPS := $(addprefix dist-,$(TARGETS))
.PHONY: dist-all $(DIST_STEPS) dist-share dist-finish test-dist lint-dist lint-workflows

dist:
	$(MAKE) dist-all TARGETS=$$(rustc --print host-tuple)

dist-all: $(DIST_STEPS) dist-finish

$(DIST_STEPS): dist-%: $(DIST_TOOLS)/ready dist-share
	$(if $(findstring musl,$*),@scripts/install-packages patchelf)
	$(if $(findstring windows,$*),@scripts/install-packages $(MINGW))
	$(WITH_DIST_TOOLS) CARGO_TARGET_DIR=$(CROSS) scripts/dist/compile $* $(DIST_PROFILE)
	$(PACKAGE) target $* $(CROSS)/$*/$(patsubst dev,debug,$(DIST_PROFILE))

# The packages that hold no binary, and the checksums of all.
dist-finish: $(DIST_TOOLS)/ready
	$(PACKAGE) finish

# The man pages, the completions and the licences, which are the same for every target.
dist-share: $(BUNDLE_LICENSES) $(DIST_TOOLS)/ready
	rm -rf $(CROSS)/share
	$(CARGO) build --locked --bin tslock
	scripts/install-manuals $(CARGO_TARGET_DIR)/debug/tslock $(CROSS)/share
	$(PACKAGE) licenses $<

$(BUNDLE_LICENSES):
	$(CARGO) install --locked --debug --root $(CARGO_TARGET_DIR)/tools cargo-bundle-licenses@5.0.0

$(DIST_TOOLS)/ready: scripts/dist/requirements.txt
	$(PYTHON) -m venv $(DIST_TOOLS)
	$(DIST_TOOLS)/bin/pip install --quiet -r $<
	touch $@

# It tests what `make dist-all` left in DIST, on x86-64 Debian.
test-dist: $(DIST_TOOLS)/ready
	@scripts/install-packages build-essential gcc-aarch64-linux-gnu libc6-dev-arm64-cross llvm \
		man-db memcached musl pkg-config qemu-user
	$(WITH_DIST_TOOLS) DIST="$(abspath $(DIST))" pytest \
		tests/install/test_packages.py tests/install/test_targets.py

lint: lint-dist
lint-dist: venv
	$(VENV)/bin/mypy --strict scripts/dist/package.py

# Debian has no actionlint, so this is not part of `make lint`.
lint-workflows: $(ACTIONLINT)
	PATH="$(dir $<):$$PATH" $<

$(CARGO_TARGET_DIR)/actionlint/bin/actionlint:
	@command -v micromamba >/dev/null || \
		{ echo "install micromamba, or set ACTIONLINT to the path of an actionlint" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CARGO_TARGET_DIR)/actionlint \
		--channel conda-forge actionlint shellcheck
