# The MySQL store. Its tests run with the crate's, on MariaDB.

APT += mariadb-server galera-4 rsync
ORACLE_MYSQL ?= $(CARGO_TARGET_DIR)/oracle-mysql/bin/mysqld
.PHONY: test-oracle-mysql

# Debian has no Oracle MySQL, so this is not part of `make test`.
test-oracle-mysql: packages $(ORACLE_MYSQL)
	TSLOCK_TEST_MYSQL=$(ORACLE_MYSQL) $(CARGO) test --locked --features full --test mysql \
		-- --skip galera

$(CARGO_TARGET_DIR)/oracle-mysql/bin/mysqld:
	@command -v micromamba >/dev/null || \
		{ echo "install micromamba, or set ORACLE_MYSQL to the path of a mysqld" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CARGO_TARGET_DIR)/oracle-mysql \
		--channel conda-forge mysql-server=9.6

# The long runs on Galera and on Group Replication, the conformance suite on Oracle's server, and
# the rest on the oldest MySQL, whose build can't use the harness's certificates.
OLDEST_MYSQL := $(CARGO_TARGET_DIR)/oldest-mysql/bin/mysqld
MYSQL_TESTS := $(CARGO) test --locked --features full --test mysql --
.PHONY: soak-mysql
RUST_SOAKS += soak-mysql
soak-mysql: packages $(ORACLE_MYSQL) $(OLDEST_MYSQL)
	$(MYSQL_TESTS) --ignored
	$(CARGO) test --locked --features full --test conformance -- --ignored --test-threads=2 mysql_cluster::
	TSLOCK_TEST_MYSQL=$(ORACLE_MYSQL) $(MYSQL_TESTS) --ignored
	TSLOCK_TEST_MYSQL=$(ORACLE_MYSQL) $(CARGO) test --locked --features full --test conformance \
		-- --test-threads=4 mysql::
	TSLOCK_TEST_MYSQL=$(OLDEST_MYSQL) $(MYSQL_TESTS) --skip galera --skip tls

$(OLDEST_MYSQL):
	micromamba create --yes --quiet --prefix $(CARGO_TARGET_DIR)/oldest-mysql \
		--channel conda-forge mysql=5.7
