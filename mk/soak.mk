# Long runs of the checks that `make test` runs briefly.

SEEDS ?= 0..20000
FUZZ_SECONDS ?= 60
TOOLS := $(CARGO_TARGET_DIR)/tools
.PHONY: soak soak-simulation fuzz

soak: soak-simulation
soak-simulation:
	TSLOCK_SEEDS=$(SEEDS) $(CARGO) test --locked --release --no-default-features --lib -- --nocapture \
		no_two_believe each_tick_runs_exactly_once no_occurrence_is fences_rise

$(TOOLS)/bin/cargo-fuzz:
	$(CARGO) install --debug --root $(TOOLS) cargo-fuzz

# Sanitizers need a nightly compiler, and the parsers have no unsafe code for them to watch.
fuzz: $(TOOLS)/bin/cargo-fuzz
	for target in $(basename $(notdir $(wildcard .fuzz/fuzz_targets/*.rs))); do \
		$< run --fuzz-dir .fuzz --sanitizer none $$target -- \
			-dict=.fuzz/words.dict -max_total_time=$(FUZZ_SECONDS) -malloc_limit_mb=8 || exit; \
	done
