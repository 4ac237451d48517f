"""Runs one server until standard input ends, so that it never outlives its test.

It prints a line of JSON with `url`, `addresses` and `folder`. Each line of input is then a JSON
list: a method of `Server`, or `relay.` and a method of `Relay`, and its arguments. The answer is a
line of JSON too. With no kind, it lists the kinds.
"""

import json
import operator
import signal
import sys

from . import KINDS, start


def say(value):
    print(json.dumps(value), flush=True)


def main():
    if len(sys.argv) == 1:
        return say(sorted(KINDS))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with start(*sys.argv[1:]) as server:
        say({"url": server.url, "addresses": server.addresses, "folder": str(server.folder)})
        for line in sys.stdin:
            name, *arguments = json.loads(line)
            found = operator.attrgetter(name)(server)
            say(found(*arguments) if callable(found) else found)


main()
