# Repeated failovers of Redis, and network partitions. `make test` runs one failover of each kind.

APT += iproute2 nftables redis-tools
REDIS_FAILOVERS ?= 20
.PHONY: soak-redis

soak-redis: packages
	TSLOCK_FAILOVERS=$(REDIS_FAILOVERS) $(CARGO) test --locked --features full --test redis_failover -- \
		--nocapture stream::
	$(CARGO) build --locked --features full --bin tslock
	PATH="$$PATH:/usr/sbin" unshare --map-root-user --net \
		python3 -B tests/redis_failover/partitions.py $(CARGO_TARGET_DIR)/debug/tslock
