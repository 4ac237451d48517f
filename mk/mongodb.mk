# The MongoDB store. Debian has no MongoDB, so the tests that need one are not part of `make test`.

MONGODB ?= $(CARGO_TARGET_DIR)/mongodb/bin
export TSLOCK_TEST_MONGODB := $(MONGODB)
MONGODB_TESTS := $(CARGO) test --locked --features full --no-fail-fast
MONGODB_FAILOVERS ?= 20
.PHONY: test-mongodb soak-mongodb bench-mongodb

# Only the tests that stop the server, or need another kind, start their own.
test-mongodb: packages $(MONGODB)/mongod
	$(MONGODB_TESTS) --test mongodb --test conformance --no-run
	PYTHONPATH=tests $(PYTHON) -B -m harness.share_mongodb $(MONGODB_TESTS) --test conformance \
		-- --ignored --test-threads=8 mongodb:: --skip restart --skip frozen
	$(MONGODB_TESTS) --test conformance -- --ignored --test-threads=3 \
		mongodb::a_restart mongodb::a_holder_from_before_a_restart mongodb::a_dead_or_frozen
	PYTHONPATH=tests $(PYTHON) -B -m harness.share_mongodb $(MONGODB_TESTS) --test mongodb \
		-- --ignored --test-threads=4 --skip soak::

RUST_SOAKS += soak-mongodb
soak-mongodb: packages $(MONGODB)/mongod
	TSLOCK_FAILOVERS=$(MONGODB_FAILOVERS) $(MONGODB_TESTS) --test mongodb \
		-- --ignored --nocapture --test-threads=1 soak::

soak-torture: $(MONGODB)/mongod

BENCHES += bench-mongodb
bench-mongodb: packages $(MONGODB)/mongod
	mkdir -p $(CARGO_TARGET_DIR)/bench
	$(CARGO) bench --locked --features full --bench replay -- mongodb \
		> $(CARGO_TARGET_DIR)/bench/mongodb.jsonl

$(CARGO_TARGET_DIR)/mongodb/bin/mongod:
	@command -v micromamba >/dev/null || \
		{ echo "install micromamba, or set MONGODB to a folder with mongod and mongos" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CARGO_TARGET_DIR)/mongodb \
		--channel conda-forge mongodb=8.0
