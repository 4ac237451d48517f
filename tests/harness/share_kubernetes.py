"""`python3 -m harness.share_kubernetes COMMAND` runs tests that all share one API server."""

import os
import subprocess
import sys

from .kubernetes import SHARED, run_api_server
from .server import Server

with Server() as server:
    run_api_server(server)
    sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, SHARED: str(server.folder)}))
