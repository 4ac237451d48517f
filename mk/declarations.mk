# Python's and Node's calls and records, which are written from the Rust source.

.PHONY: declarations lint-declarations

DECLARATIONS := PATH="$(VENV)/bin:$(CURDIR)/node_modules/.bin:$$PATH" $(PYTHON) -B scripts/declarations

declarations: venv node_modules/.package-lock.json
	$(DECLARATIONS)

lint: lint-declarations
lint-declarations: venv node_modules/.package-lock.json
	$(DECLARATIONS) --check
	$(VENV)/bin/mypy scripts/declarations
