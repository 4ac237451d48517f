# The Couchbase store. Its tests run with the crate's.

BENCHES += bench-couchbase
.PHONY: bench-couchbase

bench-couchbase: packages
	mkdir -p $(CARGO_TARGET_DIR)/bench
	$(CARGO) bench --locked --features full --bench couchbase > $(CARGO_TARGET_DIR)/bench/couchbase.jsonl
