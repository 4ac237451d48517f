#!/bin/sh
# A container's entry point, the same on every replica: `migrate-then-serve.sh RELEASE`.
#
# One replica migrates while the others wait. If it fails or dies, one of them tries next, so the
# migration must be safe to repeat. No replica serves until it has succeeded somewhere.
set -e

tslock run migrate --once "$1" -- /opt/migrate.sh
exec /opt/serve.sh
