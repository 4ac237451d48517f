"""The alert rules, and the metrics that they read, under Prometheus and its promtool."""

import json
import re
import subprocess
import time
import urllib.request

import harness
from harness.server import program
from programs import EXAMPLES, until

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


def test_prometheus_alerts_on_failed_and_overdue_jobs_and_a_dead_store_but_not_on_a_pause(
    start, memcached, new_clock, tmp_path
):
    hours_ago = new_clock()
    hours_ago.run_ahead_by(-3 * 3600)
    for name, command in [("late", "true"), ("paused", "false")]:
        run = ["tslock", "run", name, "--schedule", "@hourly", "--", command]
        start(*run, **hours_ago.environment).finish()
    assert start("tslock", "pause", "paused").finish() == 0
    assert start("tslock", "run", "fine", "--once", "v1", "--", "true").finish() == 0
    # It is nearly always running, and starts several times before its alert may fire.
    failing = "tslock run failing --schedule '@every 1s' -- sh -c 'sleep 1; exit 1'"
    start("sh", "-c", f"while :; do {failing}; done")

    def exporter(*options):
        serving = start("tslock", "metrics", "--listen", "127.0.0.1:0", *options)
        serving.wait_for("serving")
        return re.search(r"http://(.*)/", serving.said("serving")[0])[1]

    def alerts():
        time.sleep(0.2)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{address}/api/v1/alerts") as answer:
            found = json.load(answer)["data"]["alerts"]
        states = [(alert["labels"], alert["state"]) for alert in found]
        return {(it["alertname"], it.get("name", it.get("env"))): state for it, state in states}

    with harness.start("memcached") as doomed:
        targets = [exporter("--timeout", "20s"), exporter("--url", doomed.url, "--env", "cut")]
        doomed.kill()
        rules, config = tmp_path / "alerts.yml", tmp_path / "prometheus.yml"
        rules.write_text((FOLDER / "alerts.yml").read_text().replace("for: 5m", "for: 4s"))
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "500ms"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "tslock", "static_configs": [{"targets": targets}]}],
        }
        config.write_text(json.dumps(settings))
        address = f"127.0.0.1:{memcached.free_port()}"
        flags = [f"--config.file={config}", f"--storage.tsdb.path={tmp_path / 'data'}"]
        server = start(
            program("prometheus", "prometheus"), *flags, f"--web.listen-address={address}"
        )
        server.wait_for("Server is ready")
        expected = {
            ("TslockJobFailed", "failing"): "firing",
            ("TslockJobOverdue", "late"): "firing",
            ("TslockStoreDown", "cut"): "firing",
        }
        until(lambda: alerts() == expected, server)


def test_a_store_that_fails_leaves_the_last_metrics_to_grow_old(start, memcached, tmp_path):
    file = tmp_path / "tslock.prom"
    assert start(FOLDER / "write-metrics.sh", file, "never-ran").finish() == 0
    before = file.read_text()
    assert re.search(r'name="never-ran",state="unknown"} 1', before)
    memcached.kill()
    assert start(FOLDER / "write-metrics.sh", file, "never-ran").finish() == 125
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], before)
