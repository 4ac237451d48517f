"""`python3 -m harness.share_mongodb COMMAND` runs tests that all share one MongoDB."""

import os
import signal
import subprocess
import sys

from .mongodb import SHARED, deploy
from .server import Server

signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
with Server() as server:
    [port] = deploy(server).ports
    sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, SHARED: str(port)}))
