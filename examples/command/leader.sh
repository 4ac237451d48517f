#!/bin/sh
# Runs a worker on one machine, while the same script stands by on the others. Have your service
# manager restart it whenever it exits, so that a former leader becomes a standby.
#
#   --wait forever  A standby waits for as long as it takes, through outages of the store too.
#   --lease 10s     A leader that can't renew its lock for this long gets SIGTERM.
#   --grace 5s      It then has this long to stop. It is killed before a standby can start.
#   --fence         The worker gets TSLOCK_FENCE, which is higher than any earlier leader's. Send it
#                   with each write, so that the database can refuse a leader that was frozen.
exec tslock run leader --require-url --wait forever --lease 10s --grace 5s --fence -- /opt/worker.sh
