#!/bin/sh
# Writes the jobs' states for node_exporter's textfile collector. Run it from cron every minute:
#
#   * * * * * /opt/write-metrics.sh /var/lib/prometheus/node-exporter/tslock.prom
#
# Further arguments go to `tslock check`.

file=$1
shift
# The collector reads only *.prom, so it never sees half a file.
draft=$file.$$
trap 'rm -f "$draft"' EXIT

tslock check --prometheus "$@" >"$draft"
status=$?
# 1 only says that a job is unwell, or that there is none.
# After a real error the old file stays, and its age raises the alarm.
[ "$status" -le 1 ] || exit "$status"
mv "$draft" "$file"
