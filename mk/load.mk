# A folder and an etcd with very many records, and a long queue. Smaller cases run with the crate's tests.

.PHONY: soak-load

soak-load: packages
	$(CARGO) test --locked --release --features full --test client --test etcd --test load -- \
		--ignored --nocapture
