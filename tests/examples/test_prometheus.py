"""The alert rules, and the metrics that they read, under Prometheus's own promtool."""

import json
import re
import subprocess

from harness.server import program
from programs import EXAMPLES

FOLDER = EXAMPLES / "prometheus"


def promtool(*arguments, **options):
    subprocess.run([program("promtool", "prometheus"), *arguments], check=True, **options)


def test_the_rules_are_valid_and_pass_their_unit_tests():
    promtool("check", "rules", FOLDER / "alerts.yml")
    promtool("test", "rules", FOLDER / "alerts.test.yml")


def test_real_metrics_raise_each_alert_for_the_right_job(start, new_clock, tmp_path):
    awkward = 'a "quoted" \\ {tâche}'
    hours_ago = new_clock()
    hours_ago.run_ahead_by(-3 * 3600)
    hourly = ["--schedule", "@hourly", "--"]
    assert start("tslock", "run", "fine", *hourly, "true").finish() == 0
    assert start("tslock", "run", awkward, *hourly, "false").finish() == 1
    assert start("tslock", "run", "late", *hourly, "true", **hours_ago.environment).finish() == 0
    slow = ["slow", "--keep-for", "1d", "--", "sh", "-c", "echo started; cat"]
    start("tslock", "run", *slow, **hours_ago.environment).wait_for("started")

    file = tmp_path / "tslock.prom"
    assert start(FOLDER / "write-metrics.sh", file).finish() == 0
    metrics = file.read_text()
    promtool("check", "metrics", input=metrics.encode())

    # promtool's clock starts at 0, so the times are moved to make that the time of the check.
    samples = [line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#")]
    now = float(samples[0][1])
    series = [
        {"series": name, "values": f"{float(value) - now * ('timestamp' in name):.0f}x10"}
        for name, value in samples
    ]
    raised = {"Overdue": "late", "Failed": awkward, "RunningTooLong": "slow"}
    expected = [
        {"labels": f'{{alertname="TslockJob{alert}",name={json.dumps(name)}}}', "value": 1}
        for alert, name in raised.items()
    ]
    firing = 'count by (alertname, name) (ALERTS{alertstate="firing"})'
    query = {"expr": firing, "eval_time": "6m", "exp_samples": expected}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [query]}
    suite = tmp_path / "real.yml"
    suite.write_text(json.dumps({"rule_files": [str(FOLDER / "alerts.yml")], "tests": [test]}))
    promtool("test", "rules", suite)


def test_a_store_that_fails_leaves_the_last_metrics_to_grow_old(start, memcached, tmp_path):
    file = tmp_path / "tslock.prom"
    assert start(FOLDER / "write-metrics.sh", file, "never-ran").finish() == 0
    before = file.read_text()
    assert re.search(r'name="never-ran",state="unknown"} 1', before)
    memcached.kill()
    assert start(FOLDER / "write-metrics.sh", file, "never-ran").finish() == 125
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], before)
