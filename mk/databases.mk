# The Redis and PostgreSQL stores. Their tests run with the crate's.

APT += redis-server postgresql pgbouncer procps

POSTGRES_FAILOVERS ?= 100
.PHONY: soak-postgres-failover
RUST_SOAKS += soak-postgres-failover
soak-postgres-failover: packages
	TSLOCK_FAILOVERS=$(POSTGRES_FAILOVERS) $(CARGO) test --locked --features full --test postgres \
		through_repeated_failovers

BENCHES += bench-postgres
.PHONY: bench-postgres
bench-postgres: packages
	mkdir -p $(CARGO_TARGET_DIR)/bench
	$(CARGO) bench --locked --features full --bench postgres > $(CARGO_TARGET_DIR)/bench/postgres.jsonl
