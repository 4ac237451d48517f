# Windows, from Linux: built with MinGW and run under Wine. docs/windows.md says what that shows.

WINDOWS := $(CARGO_TARGET_DIR)/windows
WINDOWS_TARGET := x86_64-pc-windows-gnu
WINDOWS_BUILT := $(CROSS)/$(WINDOWS_TARGET)/debug
WINDOWS_HOSTS := $(WINDOWS)/hosts
WINDOWS_CARGO := CARGO_TARGET_DIR=$(CROSS) scripts/dist/cross-cargo $(WINDOWS_TARGET)
# Every call names the same packages, so that they share one build.
WINDOWS_CRATES := --workspace --features tslock/full
WINE := $(CURDIR)/tests/windows/wine
WINE_SETTINGS := WINEPREFIX=$(WINDOWS)/prefix WINEDEBUG=-all LC_ALL=C.UTF-8
WITH_WINE := $(WINE_SETTINGS) \
	WINEPATH='Z:$(WINDOWS_HOSTS);Z:$(WINDOWS)/unpacked/tslock-$(VERSION)-$(WINDOWS_TARGET)'
WITH_SERVERS := env $(WITH_WINE) PYTHONPATH=tests $(PYTHON) -B -m harness.remote env -u PYTHONPATH
under_wine = env $(WINE_SETTINGS) WINEPATH=$(WINDOWS_BUILT) \
	$(PYTHON) -B tests/windows/lend_programs.py $(WINDOWS)/stand-in.exe \
	env CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=$(WINE) \
	$(WINDOWS_CARGO) test $(WINDOWS_CRATES) $(1) --no-fail-fast --
PIP_FOR_WINDOWS := $(DIST_TOOLS)/bin/pip install --quiet --upgrade --only-binary=:all: \
	--platform win_amd64 --python-version 3.12 --no-compile --target $(WINDOWS_HOSTS)/Lib/site-packages
WINDOWS_TESTS := $(addprefix test-windows-,rust other-stores command python node)
.PHONY: test-windows $(WINDOWS_TESTS) windows-build windows-packages lint-windows

test-windows: $(WINDOWS_TESTS)
$(WINDOWS_TESTS): packages $(WINDOWS)/prefix/ready $(WINDOWS_HOSTS)/ready

windows-build:
	@scripts/install-packages $(MINGW)
	$(WINDOWS_CARGO) build $(WINDOWS_CRATES) --lib --bins --tests

# The tests of the command and of the bindings run on what users would install.
windows-packages: windows-build dist-share $(WINDOWS_HOSTS)/ready
	rm -rf $(WINDOWS)/dist $(WINDOWS)/npm $(WINDOWS)/unpacked
	$(PACKAGE) --out $(WINDOWS)/dist target $(WINDOWS_TARGET) $(WINDOWS_BUILT)
	$(PYTHON) -m zipfile --extract $(WINDOWS)/dist/tslock-$(VERSION)-*.zip $(WINDOWS)/unpacked
	$(PIP_FOR_WINDOWS) --no-index --find-links $(WINDOWS)/dist tslock
	npm install --prefix $(WINDOWS)/npm --force --prefer-offline --loglevel=error $(WINDOWS)/dist/*.tgz \
		@esbuild/win32-x64@$$(node -p 'require("./package.json").devDependencies.esbuild')

# Wine has no unix sockets, and neither has tslock on Windows.
test-windows-rust: windows-build venv $(WINDOWS)/stand-in.exe
	$(call under_wine,--tests) --test-threads=6 --skip memcached_unix:: $(ONLY)

# The stores that Debian has no server for. Only the tests that stop the server start their own.
OTHER_STORES := mongodb kubernetes dynamodb
test-windows-other-stores: windows-build $(WINDOWS)/stand-in.exe $(MONGODB)/mongod \
		$(KUBERNETES)/kube-apiserver $(DYNALITE)/.package-lock.json
	PYTHONPATH=tests $(PYTHON) -B -m harness.share_mongodb $(PYTHON) -B -m harness.share_kubernetes \
		$(call under_wine,--test conformance) --ignored --test-threads=6 $(OTHER_STORES:=::) \
		--skip restart --skip frozen
	PYTHONPATH=tests $(PYTHON) -B -m harness.share_mongodb $(PYTHON) -B -m harness.share_kubernetes \
		$(call under_wine,$(addprefix --test ,$(OTHER_STORES))) --ignored --test-threads=4 --skip soak::
	$(call under_wine,--test conformance) --ignored --test-threads=2 $(foreach it,$(OTHER_STORES), \
		$(it)::a_restart $(it)::a_holder_from_before_a_restart $(it)::a_dead_or_frozen)

# The Linux command is the rival.
test-windows-command: windows-packages
	$(CARGO) build --locked --features full --bin tslock
	$(WITH_WINE) DIST=$(WINDOWS)/dist $(DIST_TOOLS)/bin/pytest tests/windows/test_from_linux.py
	$(WITH_WINE) $(WINE) python -m pytest tests/windows/test_command.py

test-windows-python: windows-packages
	$(WITH_SERVERS) $(WINE) python -m pytest python/tests

test-windows-node: windows-packages node_modules/.package-lock.json
	$(WITH_SERVERS) NODE_PATH=$(WINDOWS)/npm/node_modules $(WINE) \
		node --test --test-concurrency=2 --test-reporter=spec node/test/*.test.mjs

$(WINDOWS)/prefix/ready: tests/windows/bcryptprimitives.c tests/windows/pwsh.c
	@scripts/install-packages $(MINGW) wine wine64 wine64-preloader
	mkdir -p $(@D)
	$(WITH_WINE) $(WINE) winecfg -v win10
	x86_64-w64-mingw32-gcc -shared -o $(@D)/drive_c/windows/system32/bcryptprimitives.dll $<
	x86_64-w64-mingw32-gcc -o $(@D)/drive_c/windows/system32/pwsh.exe tests/windows/pwsh.c
	touch $@

$(WINDOWS)/stand-in.exe: tests/windows/stand_in.c $(WINDOWS)/prefix/ready
	x86_64-w64-mingw32-gcc -O2 -Wall -Werror -municode -o $@ $< -lws2_32

$(WINDOWS_HOSTS)/ready: tests/windows/requirements.txt $(DIST_TOOLS)/ready | $(WINDOWS_HOSTS)/python3.exe
	$(PIP_FOR_WINDOWS) -r $<
	touch $@

# Wine 8 aborts a query of WMI, and Python does without that module.
$(WINDOWS_HOSTS)/python3.exe:
	micromamba create --yes --quiet --prefix $(@D) --platform win-64 --channel conda-forge \
		python=3.12 nodejs=22
	rm $(@D)/DLLs/_wmi.pyd
	cp $(@D)/python.exe $@

# Rust's own linting needs no C, so Cargo is told what aws-lc's build would have said. The target is
# Visual Studio's, which a build from source uses, and the only one that conda-forge has ready.
LINT_TARGET := x86_64-pc-windows-msvc
AWS_LC = aws_lc_$(subst .,_,$(shell sed -n '/^name = "aws-lc-sys"/{n;s/[^0-9.]//gp;}' Cargo.lock))
lint-windows: $(WINDOWS)/std
	CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS=--sysroot=$< PYO3_NO_PYTHON=1 \
		$(CARGO) clippy --locked --workspace --features full --target $(LINT_TARGET) \
		--config 'target.$(LINT_TARGET).$(AWS_LC).rustc-cfg=["universal", "aws_lc_has_native_private_seed"]' \
		--config 'target.$(LINT_TARGET).$(AWS_LC).include=""' -- -D warnings

$(WINDOWS)/std:
	micromamba create --yes --quiet --prefix $@ --channel conda-forge --no-deps \
		rust-std-$(LINT_TARGET)=$$(rustc --version | cut -d' ' -f2)
