# The tests that set the command, C, Python and Node against each other.

HOLDERS := $(CARGO_TARGET_DIR)/holders
TORTURE ?= --rounds 30
.PHONY: holders test-cross test-torture soak-cross soak-torture soak-torture-redis lint-holders

# The command is copied, since a build with other features would take its place.
holders: packages python-dev node-dev
	$(CARGO) build --locked --no-default-features --features cli,_packaged --bin tslock
	$(CARGO) build --locked -p tslock-ffi
	install -D $(CARGO_TARGET_DIR)/debug/tslock $(HOLDERS)/tslock
	$(CC) -std=c99 -Wall -Wextra -Werror -Iinclude tests/cross/programs/holder.c \
		$(CARGO_TARGET_DIR)/debug/libtslock.a -lpthread -ldl -lm -o $(HOLDERS)/c

TESTS += test-cross
test-cross: holders
	$(VENV)/bin/pytest tests/cross

test-torture: holders
	$(VENV)/bin/pytest tests/torture

SOAKS += soak-cross
soak-cross: holders
	$(VENV)/bin/pytest -s tests/cross/soak_*.py

soak-torture: holders
	PYTHONPATH=tests $(VENV)/bin/python -m torture $(TORTURE)

# It mostly waits for failovers, so it can share the machine.
SOAKS += soak-torture-redis
soak-torture-redis: holders
	PYTHONPATH=tests $(VENV)/bin/python -m torture --store redis-sentinel --store redis-cluster $(TORTURE)

lint: lint-holders
lint-holders: clang-format
	clang-format --dry-run --Werror tests/cross/programs/holder.c
