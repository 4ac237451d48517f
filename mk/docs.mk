# The README and the pages that belong to no one surface.

.PHONY: test-docs

TESTS += test-docs
test-docs: packages python-dev
	$(VENV)/bin/pytest tests/test_docs.py

# The examples in the last release's docs, from this repository's history, on today's packages.
.PHONY: soak-old-docs
SOAKS += soak-old-docs
soak-old-docs: packages examples-dev
	$(CARGO) build --locked -p tslock-ffi
	$(VENV)/bin/pytest -m soak tests/last_release
