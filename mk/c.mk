# The C library and its C++ header.

APT += cmake libmemcached-dev pkg-config valgrind
BENCHES += bench-c
.PHONY: build-c header install-c test-c test-instructions lint-c bench-c

C_INSTALL := tslock-ffi/package/install "$(BUILT)" $(VERSION)
C_SOURCES := include/tslock.hpp $(wildcard include/tslock/*.hpp) $(wildcard benches/*.c) \
	$(wildcard tests/c/*.[ch] tests/c/*.[ch]pp examples/c/*.c examples/cpp/*.cpp)

build: build-c
build-c:
	$(CARGO) build --locked --profile $(BUILD_PROFILE) -p tslock-ffi

header:
	REWRITE_HEADER=1 $(CARGO) test --locked -p tslock-ffi --test header

install: install-c
install-c: build-c
	$(C_INSTALL) "$(DESTDIR)$(PREFIX)" "$(if $(filter /%,$(firstword $(PREFIX))),,$(CURDIR)/)$(PREFIX)"

INSTALL_TESTS += test-c
test-c: packages venv
	$(CARGO) test --locked -p tslock-ffi
	PYTHONPATH=tests $(VENV)/bin/pytest -p no:tslock tests/c

# It uses no network store, and those take most of the time to optimise.
INSTALL_TESTS += test-instructions
test-instructions: packages
	$(CARGO) build --locked --release -p tslock-ffi --no-default-features
	$(CC) -std=c99 -O2 -Wall -Wextra -Werror -Iinclude benches/instructions.c \
		"$(CARGO_TARGET_DIR)/release/libtslock.a" -lpthread -ldl -lm -o $(CARGO_TARGET_DIR)/instructions
	$(PYTHON) benches/instructions.py $(CARGO_TARGET_DIR)/instructions

lint: lint-c
lint-c: clang-format
	clang-format --dry-run --Werror $(C_SOURCES)

bench-c: packages build-c
	mkdir -p $(CARGO_TARGET_DIR)/bench
	$(CC) -std=c99 -O2 -Wall -Wextra -Werror -Iinclude benches/c.c "$(BUILT)/libtslock.a" \
		-lmemcached -lpthread -ldl -lm -o $(CARGO_TARGET_DIR)/bench/c
	PYTHONPATH=tests $(PYTHON) -B benches/c.py $(CARGO_TARGET_DIR)/bench/c > $(CARGO_TARGET_DIR)/bench/c.jsonl
