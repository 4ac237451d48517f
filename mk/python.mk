# The Python package.

APT += faketime git redis-server uwsgi-core uwsgi-plugin-python3
BENCHES += bench-python
MATURIN := VIRTUAL_ENV=$(VENV) $(VENV)/bin/maturin
PYTHON_BENCH := $(CARGO_TARGET_DIR)/bench-python
# With all of tests/ on the path, a peer would take tests/etcd for the etcd package.
BENCH_PYTHON := PYTHONPATH=$(PYTHON_BENCH)/path $(PYTHON_BENCH)/bin/python -B
.PHONY: python-dev test-python test-python-install soak-python lint-python bench-python

# A debug build, importable from $(VENV). Edits to python/ need no rebuild.
python-dev: venv
	$(MATURIN) develop --locked

TESTS += test-python
INSTALL_TESTS += test-python-install
test-python: packages python-dev
	$(VENV)/bin/pytest python/tests
test-python-install: packages venv
	$(VENV)/bin/pytest -p no:tslock tests/install/test_python.py

SOAKS += soak-python
soak-python: packages python-dev
	$(VENV)/bin/pytest -m soak tests/examples/test_python_schedulers.py

lint: lint-python
lint-python: python-dev
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/stubtest tslock._native

# In an environment of its own, with a release build and the peers.
bench-python: packages venv
	rm -rf $(PYTHON_BENCH)/wheel
	$(MATURIN) build --release --locked --out $(PYTHON_BENCH)/wheel
	$(PYTHON) -m venv $(PYTHON_BENCH)
	$(PYTHON_BENCH)/bin/pip install --quiet -r benches/python-peers.txt
	$(PYTHON_BENCH)/bin/pip install --quiet --force-reinstall $(PYTHON_BENCH)/wheel/*.whl
	mkdir -p $(CARGO_TARGET_DIR)/bench $(PYTHON_BENCH)/path
	ln -sfn $(CURDIR)/tests/harness $(PYTHON_BENCH)/path/harness
	$(BENCH_PYTHON) benches/python.py > $(CARGO_TARGET_DIR)/bench/python.jsonl
	$(BENCH_PYTHON) benches/waiting.py
	$(BENCH_PYTHON) benches/views.py
