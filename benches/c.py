"""Runs the program built from c.c, whose path is the argument, against a fresh memcached."""

import subprocess
import sys

import harness

# With one thread, no contender's connection lands on a better-placed one.
with harness.start("memcached", "-t", "1") as server:
    subprocess.run([sys.argv[1], str(server.addresses[0])], check=True)
