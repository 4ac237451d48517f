"""Real servers on loopback for the tests, the benchmarks and the demo, in every language.

Python code calls `start(kind)`. Other languages run `python3 -m harness KIND`; see `__main__`.
It needs only the standard library.
"""

import sys

if sys.platform == "win32":
    from .remote import KINDS, start
else:
    from . import (
        couchbase,
        dynamodb,
        etcd,
        kubernetes,
        memcached,
        mongodb,
        mysql,
        mysql_cluster,
        postgres,
        redis,
        redis_topologies,
    )
    from .server import KINDS, Server, start

__all__ = [
    "KINDS",
    "Server",
    "couchbase",
    "dynamodb",
    "etcd",
    "kubernetes",
    "memcached",
    "mongodb",
    "mysql",
    "mysql_cluster",
    "postgres",
    "redis",
    "redis_topologies",
    "start",
]
