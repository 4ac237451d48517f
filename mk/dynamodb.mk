# The DynamoDB store. Its tests run on a stand-in from npm, so they are not part of `make test`.

DYNALITE := $(CARGO_TARGET_DIR)/dynalite/node_modules
export TSLOCK_TEST_DYNALITE := $(DYNALITE)
# No test may find the profiles or the role of the machine that it runs on.
export AWS_CONFIG_FILE := /dev/null
export AWS_SHARED_CREDENTIALS_FILE := /dev/null
export AWS_EC2_METADATA_DISABLED := true
.PHONY: test-dynamodb bench-dynamodb

test-dynamodb: packages $(DYNALITE)/.package-lock.json
	$(CARGO) test --locked --features full --no-fail-fast --test conformance \
		-- --ignored --test-threads=6 dynamodb::
	$(CARGO) test --locked --features full --test dynamodb -- --ignored --test-threads=4

soak-torture: $(DYNALITE)/.package-lock.json

BENCHES += bench-dynamodb
bench-dynamodb: packages $(DYNALITE)/.package-lock.json
	mkdir -p $(CARGO_TARGET_DIR)/bench
	$(CARGO) bench --locked --features full --bench replay -- dynamodb \
		> $(CARGO_TARGET_DIR)/bench/dynamodb.jsonl

$(DYNALITE)/.package-lock.json: tests/harness/dynamodb_front/package-lock.json
	mkdir -p $(dir $(DYNALITE))
	cp $(<D)/package*.json $(dir $(DYNALITE))
	cd $(dir $(DYNALITE)) && $(NPM_CI)
