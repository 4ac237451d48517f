"""The recipes: under a real cron daemon, through systemd's checker, and as command lines."""

import calendar
import json
import os
import re
import shlex
import subprocess

import harness
import pytest
from harness.server import program
from programs import BUILT, EXAMPLES, until

RECIPES = EXAMPLES / "recipes"
THREE_AM = calendar.timegm((2030, 3, 3, 3, 0, 0))

# Each daemon has mounts of its own, so it sees none of the machine's crontabs and changes none.
# It is in a pid namespace too, so everything that it started ends with it.
CRON = """
for folder in /run /dev/shm /etc/cron.d /etc/pam.d /var/spool/cron; do
    mount -t tmpfs -o mode=755 none $folder
done
mount --bind /dev/null /etc/crontab
printf '%s required pam_permit.so\n' auth account session > /etc/pam.d/cron
mkdir -m 1730 /var/spool/cron/crontabs
crontab "$1"
shift
exec env "$@" -f
"""


@pytest.fixture
def memcached():
    with harness.start("memcached-sasl") as server:
        assert "%40" in server.url
        yield server


@pytest.fixture
def recipe(memcached, tmp_path):
    """A recipe's text, with the store and the programs that the test has."""

    def recipe(name):
        text = re.sub(r"memcached://\S+", memcached.url, (RECIPES / name).read_text())
        return text.replace("/usr/local/bin", str(BUILT)).replace("/opt/", f"{tmp_path}/")

    return recipe


def tslock(start, *arguments):
    called = start("tslock", *arguments, "--json")
    called.finish()
    return json.loads(called.lines[0])


def test_two_cron_daemons_run_each_job_once_and_take_over_from_a_failure(
    start, recipe, script, new_clock, tmp_path
):
    script("report.sh", 'echo "report $TSLOCK_ATTEMPT" >> log; [ "$TSLOCK_ATTEMPT" != 1 ]')
    script("invoices.sh", 'echo "invoices $TSLOCK_OCCURRENCE" >> log')
    # In a user namespace cron may not set its groups, and would start no job.
    shim = tmp_path / "groups.so"
    build = ["cc", "-shared", "-xc", "-", "-o", shim]
    subprocess.run(build, input=b"int initgroups(void) { return 0; }", check=True)

    clock = new_clock()
    clock.hold_at(THREE_AM - 1)
    variables = clock.environment | {"LD_PRELOAD": f"{clock.environment['LD_PRELOAD']} {shim}"}
    unshare = [program("unshare", "util-linux"), "--mount", "--pid", "--fork", "--kill-child"]
    unshare += ["--map-root-user"] if os.geteuid() else []
    daemons = []
    for machine in "ab":
        crontab = tmp_path / machine
        crontab.write_text(f'MAILTO=""\n@reboot touch {crontab}.up\n{recipe("crontab")}')
        cron = [*map("=".join, variables.items()), program("cron", "cron")]
        daemons.append(start(*unshare, "sh", "-ec", CRON, "sh", crontab, *cron))
    until(lambda: len(list(tmp_path.glob("*.up"))) == 2, *daemons)
    clock.hold_at(THREE_AM + 1)

    def results(name):
        return [run["result"] for run in tslock(start, "history", name)]

    until(lambda: results("nightly-report") == ["succeeded", "failed"], *daemons)
    until(lambda: results("invoices") == ["succeeded"], *daemons)
    invoices, *reports = sorted((tmp_path / "log").read_text().splitlines())
    assert re.fullmatch(r"invoices \d{4}-\d\d", invoices)
    assert reports == ["report 1", "report 2"]


def test_systemd_accepts_the_units_and_would_object_to_the_url_in_one(recipe, tmp_path):
    def complaints(service):
        units = [tmp_path / "nightly-report.service", tmp_path / "nightly-report.timer"]
        units[0].write_text(service)
        units[1].write_text(recipe("nightly-report.timer"))
        verify = [program("systemd-analyze", "systemd"), "verify", "--man=no", *units]
        verified = subprocess.run(verify, capture_output=True, text=True)
        ours = [line for line in verified.stderr.splitlines() if "nightly-report" in line]
        return verified.returncode, ours

    service = recipe("nightly-report.service")
    assert complaints(service) == (0, [])
    inline = "Environment=" + recipe("tslock.env").splitlines()[-1]
    _, [complaint] = complaints(re.sub("EnvironmentFile=.*", inline, service))
    assert "specifiers" in complaint


@pytest.mark.parametrize("name", ["crontab", "nightly-report.service", "cronjob.yaml"])
def test_a_recipes_command_runs_the_job_once_and_never_without_a_url(start, recipe, script, name):
    script("report.sh", "echo ran")
    line = re.search(r"tslock,? run,? .*report\.sh", recipe(name))[0]
    command = shlex.split(line.replace(",", ""))
    refused = start("env", "-u", "TSLOCK_URL", *command)
    assert refused.finish() == 2 and refused.said("TSLOCK_URL")
    for expected in (["ran"], []):
        called = start(*command)
        assert (called.finish(), called.lines) == (0, expected)
