#!/bin/sh
# The demo's shell replica: `replica.sh SCHEDULE`. See demo.py for what it hears and says.

job='echo "started $TSLOCK_ATTEMPT"; sleep 1; [ "$1 $TSLOCK_ATTEMPT" != "fail 1" ]'

echo ready
while read -r plan; do
    tslock run demo --holder command --schedule "$1" --attempts 2 --wait 1m --lease 2s \
        --skip-exit-code 3 -- sh -c "$job" job "$plan" </dev/null
    case $? in
        0) echo succeeded ;;
        1) echo failed ;;
        3) echo skipped ;;
        *) exit 1 ;;
    esac
done
