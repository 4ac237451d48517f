# The version is set in Cargo.toml. `make version` copies it to the files that can't refer to it.

.PHONY: version

version:
	$(CARGO) update --workspace
	npm version --no-git-tag-version --allow-same-version --ignore-scripts $(VERSION)
	perl -pi -e 's/\b(tslock(-c)?-)\d+\.\d+\.\d+/$${1}$(VERSION)/g' docs/*.md
