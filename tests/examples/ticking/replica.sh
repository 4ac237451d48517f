#!/bin/sh
# A replica in the shell: `replica.sh TICK WORK`, in seconds. See ../test_skewed_clocks.py.

echo ready
while read -r due; do
    while [ "$(date +%s)" -lt "$due" ]; do sleep 0.05; done
    tslock run demo --holder command --tick "$1s" --lease 2s --skip-exit-code 75 -- \
        sh -c 'echo "$1 started"; sleep "$2"' job "$due" "$2" </dev/null
    case $? in
        0) echo "$due finished" ;;
        75) echo "$due skipped" ;;
        *) exit 1 ;;
    esac
done
