# The MySQL store. Its tests run with the crate's, on MariaDB.

APT += mariadb-server
ORACLE_MYSQL ?= $(CARGO_TARGET_DIR)/oracle-mysql/bin/mysqld
.PHONY: test-oracle-mysql

# Debian has no Oracle MySQL, so this is not part of `make test`.
test-oracle-mysql: packages $(ORACLE_MYSQL)
	TSLOCK_TEST_MYSQL=$(ORACLE_MYSQL) $(CARGO) test --locked --features full --test mysql
	TSLOCK_TEST_MYSQL=$(ORACLE_MYSQL) $(CARGO) test --locked --features full --test conformance \
		-- --test-threads=4 mysql::

$(CARGO_TARGET_DIR)/oracle-mysql/bin/mysqld:
	@command -v micromamba >/dev/null || \
		{ echo "install micromamba, or set ORACLE_MYSQL to the path of a mysqld" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CARGO_TARGET_DIR)/oracle-mysql \
		--channel conda-forge mysql-server=9.6
