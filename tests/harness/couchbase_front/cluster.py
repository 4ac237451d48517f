"""The buckets, and how the cluster describes them."""

import base64
import json
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from ..memcached import PASSWORD, USER

COLLECTIONS = {"_default._default": 0, "jobs.nightly": 8}


@dataclass
class Bucket:
    type: str = "membase"
    eviction: str = "valueOnly"
    flush: bool = False
    max_ttl: int = 0
    replicas: int = 1
    allows_durability: bool = True
    fails_over: bool = False  # As if after each write, which is lost unless it is durable.
    shows_settings: bool = True
    clock_ahead: int = 0


BUCKETS = {
    "locks": Bucket(),
    "ephemeral": Bucket("ephemeral", "noEviction"),
    "careless": Bucket("ephemeral", "nruEviction", flush=True, max_ttl=3600, replicas=0),
    "degraded": Bucket(allows_durability=False),
    "failing": Bucket(fails_over=True),
    "private": Bucket(shows_settings=False),
    "ahead": Bucket(clock_ahead=86400),
    "behind": Bucket(clock_ahead=-86400),
    "cache": Bucket("memcached"),
}


def config(bucket, port, management, external):
    services = {"kv": port, "kvSSL": port, "mgmt": management, "mgmtSSL": management}
    node = {"hostname": "127.0.0.1", "thisNode": True, "services": services}
    outside = {"hostname": "127.0.0.1", "ports": services | {"kv": external, "kvSSL": external}}
    found = {
        "rev": 1,
        "revEpoch": 1,
        "clusterCapabilitiesVer": [1, 0],
        "clusterCapabilities": {},
        "nodesExt": [node | {"alternateAddresses": {"external": outside}}],
    }
    if bucket:
        found |= {
            "name": bucket,
            "nodeLocator": "ketama",
            "nodes": [{"hostname": f"127.0.0.1:{management}", "ports": {"direct": port}}],
            "bucketCapabilities": ["collections", "durableWrite", "xattr"],
        }
    if bucket and BUCKETS[bucket].type != "memcached":
        found["nodeLocator"] = "vbucket"
        found["vBucketServerMap"] = {
            "hashAlgorithm": "CRC",
            "numReplicas": 0,
            "serverList": [f"127.0.0.1:{port}"],
            "vBucketMap": [[0]] * 64,
        }
    return json.dumps(found).encode()


class Management(BaseHTTPRequestHandler):
    """The one call of the REST API that `doctor` makes."""

    def do_GET(self):
        name = self.path.removeprefix("/pools/default/buckets/")
        bucket = BUCKETS.get(name)
        login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if not (bucket and bucket.shows_settings and self.headers["Authorization"] == login):
            return self.send_error(403)
        settings = {
            "name": name,
            "bucketType": bucket.type,
            "evictionPolicy": bucket.eviction,
            "controllers": {"flush": f"{self.path}/controller/doFlush"} if bucket.flush else {},
            "durabilityMinLevel": "none",
            "maxTTL": bucket.max_ttl,
            "replicaNumber": bucket.replicas,
            "quota": {"ram": 2**28, "rawRAM": 2**28},
        }
        body = json.dumps(settings).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
