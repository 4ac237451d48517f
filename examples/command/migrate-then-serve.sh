#!/bin/sh
# A container's entry point, the same on every replica: `migrate-then-serve.sh RELEASE`.
#
# One replica migrates while the others wait. If it fails or dies, one of them tries next, so the
# migration must be safe to repeat. No replica serves until it has succeeded somewhere: tslock exits
# with the migration's status where it ran, and with 75 where the wait ran out.
set -e

tslock run migrate --require-url --once "$1" --wait 10m --lease 10s -- /opt/migrate.sh
exec /opt/serve.sh
