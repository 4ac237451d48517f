# The `tslock` command, with every store. Its own tests, in tests/command, run with the crate's.

APT += faketime git util-linux
BENCHES += bench-command
COMMAND := $(BUILT)/tslock
.PHONY: build-command install-command test-command-install bench-command

build: build-command
build-command:
	$(CARGO) build --locked --profile $(BUILD_PROFILE) --no-default-features \
		--features cli,_packaged --bin tslock

install: install-command
install-command: build-command
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 "$(COMMAND)" "$(DESTDIR)$(PREFIX)/bin/tslock"
	scripts/install-manuals "$(COMMAND)" "$(DESTDIR)$(PREFIX)/share"

INSTALL_TESTS += test-command-install
test-command-install: packages venv
	$(VENV)/bin/pytest -p no:tslock tests/install/test_command.py

bench-command: packages build-command
	mkdir -p $(CARGO_TARGET_DIR)/bench
	PYTHONPATH=tests $(PYTHON) -B benches/command.py $(COMMAND) > $(CARGO_TARGET_DIR)/bench/command.jsonl

.PHONY: soak-command
RUST_SOAKS += soak-command
soak-command: packages
	$(CARGO) test --locked --features full --test command -- --ignored --test-threads=4
