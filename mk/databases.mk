# The Redis and PostgreSQL stores. Their tests run with the crate's.

APT += redis-server postgresql pgbouncer procps
