#!/bin/sh
# Runs a worker on one machine, while the same script stands by on the others. Have your service
# manager restart it whenever it exits, so that a former leader becomes a standby.
#
# With --fence the worker gets TSLOCK_FENCE, which is higher than any earlier leader's. Send it with
# each write, so that the database can refuse a leader that was frozen.
exec tslock run leader --wait forever --fence -- /opt/worker.sh
