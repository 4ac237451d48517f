# The Redis and PostgreSQL stores. Their tests run with the crate's.

APT += redis-server postgresql pgbouncer procps

BENCHES += bench-postgres
.PHONY: bench-postgres
bench-postgres: packages
	mkdir -p $(CARGO_TARGET_DIR)/bench
	$(CARGO) bench --locked --features full --bench postgres > $(CARGO_TARGET_DIR)/bench/postgres.jsonl
