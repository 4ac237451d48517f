"""A stand-in for DynamoDB: dynalite, behind `dynamodb_front`. Nothing here reaches AWS.

The arguments are `empty` for no tables, and `tls`. TSLOCK_TEST_DYNALITE is the `node_modules`
folder that has dynalite.
"""

import json
import os
import ssl
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import quote

from .memcached import PASSWORD
from .server import kind, program

FRONT = Path(__file__).with_name("dynamodb_front") / "front.cjs"
TABLES = {"locks": ["_id"], "locks_tslock": ["recordKind", "recordKey"]}


class Service:
    """The administrator's view, as `dynamodb.METHOD`."""

    def __init__(self, endpoint, authority):
        self.endpoint = endpoint
        context = authority and ssl.create_default_context(cafile=authority)
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        self._opener = urllib.request.build_opener(*handlers)

    def _post(self, path, body, headers):
        request = urllib.request.Request(self.endpoint + path, json.dumps(body).encode(), headers)
        try:
            with self._opener.open(request, timeout=60) as response:
                return json.load(response)
        except urllib.error.HTTPError as refusal:
            return json.load(refusal)

    def call(self, action, body):
        """Gives the reply, which may be an error."""
        headers = {
            "Content-Type": "application/x-amz-json-1.0",
            "X-Amz-Target": f"DynamoDB_20120810.{action}",
            "X-Amz-Date": "unchecked",
            "Authorization": "AWS4-HMAC-SHA256 Credential=a, SignedHeaders=b, Signature=c",
        }
        return self._post("/admin", body, headers)

    def state(self, changes):
        """Changes the front's `state`, and gives all of it."""
        return self._post("/state", changes, {})

    def create(self, table, keys):
        roles = zip(keys, ("HASH", "RANGE"), strict=False)
        definition = {
            "TableName": table,
            "BillingMode": "PAY_PER_REQUEST",
            "KeySchema": [{"AttributeName": key, "KeyType": role} for key, role in roles],
            "AttributeDefinitions": [{"AttributeName": key, "AttributeType": "S"} for key in keys],
        }
        self.call("CreateTable", definition)
        while self.call("DescribeTable", {"TableName": table})["Table"]["TableStatus"] != "ACTIVE":
            pass


@kind("dynamodb")
def tables(server, *arguments):
    modules = os.environ.get("TSLOCK_TEST_DYNALITE", "")
    if not Path(modules, "dynalite").is_dir():
        raise SystemExit("dynalite is missing; install it and run this with: make test-dynamodb")
    port, scheme = server.free_port(), "https" if "tls" in arguments else "http"
    authority, *identity = server.certificates() if "tls" in arguments else [None]
    command = [program("node", "nodejs"), FRONT, port, server.folder / "tables", *identity]
    server.run(command, port, env={"NODE_PATH": modules})
    server.dynamodb = Service(f"{scheme}://127.0.0.1:{port}", authority)
    if "empty" not in arguments:
        for table, keys in TABLES.items():
            server.dynamodb.create(table, keys)
    server.addresses = [port]
    server.template = f"dynamodb://AKIDMADEUP:{quote(PASSWORD, safe='')}@locks"
    server.template += f"?region=eu-west-1&endpoint={scheme}://127.0.0.1:{{}}"
