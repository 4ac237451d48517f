# The etcd store. Its tests run with the crate's.

APT += etcd-server etcd-client

# It measures MySQL too.
BENCHES += bench-replay
.PHONY: bench-replay
bench-replay: packages
	mkdir -p $(CARGO_TARGET_DIR)/bench
	$(CARGO) bench --locked --features full --bench replay > $(CARGO_TARGET_DIR)/bench/replay.jsonl
