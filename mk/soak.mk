# Long runs of the checks that `make test` runs briefly.

SEEDS ?= 0..20000
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard .fuzz/fuzz_targets/*.rs)))
TOOLS := $(CARGO_TARGET_DIR)/tools
.PHONY: soak-simulation fuzz

soak-simulation:
	$(CARGO) test --locked --release -p tslock-rules --lib -- --nocapture --include-ignored exhaustive
	TSLOCK_SEEDS=$(SEEDS) $(CARGO) test --locked --release -p tslock-engine --lib -- --nocapture \
		no_two_believe each_tick_runs_exactly_once no_occurrence_is with_no_options fences_rise
	TSLOCK_SEEDS=0..20 $(CARGO) test --locked --release -p tslock-engine --lib -- --nocapture \
		no_tick_of_ten_thousand

# The last release's command, built from this repository's history, beside today's.
LAST_RELEASE := $(CARGO_TARGET_DIR)/last-release
TSLOCK_LAST_RELEASE ?= $(LAST_RELEASE)/target/debug/tslock
.PHONY: soak-upgrade
RUST_SOAKS += soak-upgrade
soak-upgrade: packages $(TSLOCK_LAST_RELEASE)
	TSLOCK_LAST_RELEASE=$(TSLOCK_LAST_RELEASE) \
		$(CARGO) test --locked --features full --test compatibility -- --ignored

$(LAST_RELEASE)/target/debug/tslock:
	mkdir -p $(LAST_RELEASE)
	git archive affdbb8 | tar -x -C $(LAST_RELEASE)
	cd $(LAST_RELEASE) && $(CARGO) build --locked --features full --bin tslock --target-dir target

$(TOOLS)/bin/cargo-fuzz:
	$(CARGO) install --locked --debug --root $(TOOLS) cargo-fuzz

# Sanitizers need a nightly compiler, and the parsers have no unsafe code for them to watch.
# An HTTP reply may rightly take 32 MB, in a buffer that doubles.
fuzz: $(TOOLS)/bin/cargo-fuzz
	for target in $(FUZZ_TARGETS); do \
		mkdir -p .fuzz/corpus/$$target; \
		$< run --fuzz-dir .fuzz --sanitizer none --codegen-units 16 $$target \
			.fuzz/corpus/$$target $$(ls -d .fuzz/seeds/$$target 2>/dev/null) -- \
			-dict=.fuzz/words.dict -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
			-malloc_limit_mb=$$([ $$target = server_replies ] && echo 65 || echo 8) || exit; \
	done
