# What the tests need from the machine. Other parts add their Debian packages to APT.

APT += build-essential openssl
.PHONY: packages missing-packages clang-format venv

packages:
	@scripts/install-packages $(sort $(APT))

missing-packages:
	@scripts/install-packages --list $(sort $(APT))

clang-format:
	@command -v clang-format >/dev/null || scripts/install-packages clang-format

venv: $(VENV)/ready
$(VENV)/ready: $(wildcard tests/requirements/*.txt)
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet $(addprefix -r ,$^)
	touch $@
