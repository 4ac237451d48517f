# Repeated failovers of Redis. `make test` runs one of each topology.

REDIS_FAILOVERS ?= 20
.PHONY: soak-redis

soak: soak-redis
soak-redis: packages
	TSLOCK_FAILOVERS=$(REDIS_FAILOVERS) $(CARGO) test --locked --features full --test redis_failover -- \
		--nocapture holders_never_overlap
