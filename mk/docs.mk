# The README and the pages that belong to no one surface.

.PHONY: test-docs

TESTS += test-docs
test-docs: packages python-dev
	$(VENV)/bin/pytest tests/test_docs.py
