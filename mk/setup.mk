# What the tests need from the machine. Other parts add their Debian packages to APT.

APT += build-essential openssl
.PHONY: packages venv

packages:
	@scripts/install-packages $(APT)

venv: $(VENV)/ready
$(VENV)/ready: $(wildcard tests/requirements/*.txt)
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet $(addprefix -r ,$^)
	touch $@
