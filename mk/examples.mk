# The examples, each under its real scheduler, and the demo. All use debug builds.

APT += cron faketime memcached prometheus redis-server systemd util-linux
.PHONY: examples-dev demo-packages demo picture test-examples lint-examples

# With the tests' features, so that it shares their build.
examples-dev: python-dev node-dev
	$(CARGO) build --locked --features full --bin tslock --example tokio_job

demo-packages:
	@scripts/install-packages build-essential memcached

demo: demo-packages examples-dev
	@PATH="$(CARGO_TARGET_DIR)/debug:$$PATH" PYTHONPATH=tests $(VENV)/bin/python examples/demo/demo.py

# The picture of `tslock describe` in the docs.
picture: packages
	$(CARGO) build --locked --bin tslock
	PATH="$(CARGO_TARGET_DIR)/debug:$$PATH" $(PYTHON) scripts/draw_picture.py > docs/describe.svg

TESTS += test-examples
test-examples: packages examples-dev
	$(VENV)/bin/pytest tests/examples

# The JavaScript is checked by lint-node, whose tsconfig.json takes in examples/.
lint: lint-examples
lint-examples: python-dev lint-node
	MYPYPATH=tests $(VENV)/bin/mypy --strict --follow-imports=silent --untyped-calls-exclude=harness \
		examples/python examples/demo scripts/draw_picture.py
