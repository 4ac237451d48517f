# The Python package.

APT += git
MATURIN := VIRTUAL_ENV=$(VENV) $(VENV)/bin/maturin
.PHONY: python-dev test-python lint-python dist-python

# A debug build, importable from $(VENV). Edits to python/ need no rebuild.
python-dev: venv
	$(MATURIN) develop --quiet --locked

test: test-python
test-python: packages python-dev
	$(VENV)/bin/pytest python/tests

lint: lint-python
lint-python: python-dev
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy python/tslock
	$(VENV)/bin/stubtest tslock._native

dist: dist-python
dist-python: venv
	$(MATURIN) build --release --locked --out dist
	$(MATURIN) sdist --out dist
