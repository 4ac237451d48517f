# The README and the pages that belong to no one surface.

.PHONY: test-docs

test: test-docs
test-docs: packages venv
	$(VENV)/bin/pytest tests/test_docs.py
