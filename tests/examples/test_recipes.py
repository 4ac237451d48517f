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
def adapt(memcached, tmp_path):
    """Gives a text the store and the programs that the test has."""

    def adapt(text):
        text = re.sub(r"(?:memcached|postgres)://\S+", memcached.url, text)
        return text.replace("/usr/local/bin", str(BUILT)).replace("/opt/", f"{tmp_path}/")

    return adapt


@pytest.fixture
def recipe(adapt):
    return lambda name: adapt((RECIPES / name).read_text())


def tslock(start, *arguments):
    called = start("tslock", *arguments, "--json")
    called.finish()
    return json.loads(called.lines[0])


@pytest.fixture
def cron(start, new_clock, tmp_path):
    """Starts a daemon for each crontab, and then lets the clock reach three in the morning."""
    # In a user namespace cron may not set its groups, and would start no job.
    shim = tmp_path / "groups.so"
    build = ["cc", "-shared", "-xc", "-", "-o", shim]
    subprocess.run(build, input=b"int initgroups(void) { return 0; }", check=True)

    clock = new_clock()
    clock.hold_at(THREE_AM - 1)
    variables = clock.environment | {"LD_PRELOAD": f"{clock.environment['LD_PRELOAD']} {shim}"}
    command = [*map("=".join, variables.items()), program("cron", "cron")]
    unshare = [program("unshare", "util-linux"), "--mount", "--pid", "--fork", "--kill-child"]
    unshare += ["--map-root-user"] if os.geteuid() else []

    def cron(*crontabs):
        daemons = []
        for number, lines in enumerate(crontabs):
            crontab = tmp_path / f"crontab-{number}"
            crontab.write_text(f'MAILTO=""\n@reboot touch {crontab}.up\n{lines}')
            daemons.append(start(*unshare, "sh", "-ec", CRON, "sh", crontab, *command))
        until(lambda: len(list(tmp_path.glob("*.up"))) == len(crontabs), *daemons)
        clock.hold_at(THREE_AM + 1)
        return daemons

    return cron


@pytest.mark.parametrize("page", ["README.md", "docs/command.md"])
def test_a_pages_crontab_survives_a_percent_sign_in_the_password(
    page, cron, adapt, script, tmp_path
):
    script("report.sh", "touch ran")
    [lines] = re.findall(r"```crontab\n(.*?)```", (EXAMPLES.parent / page).read_text(), re.DOTALL)
    until((tmp_path / "ran").exists, *cron(f"PATH={BUILT}:/usr/bin:/bin\n{adapt(lines)}"))


def test_two_cron_daemons_run_each_job_once_and_take_over_from_a_failure(
    start, cron, recipe, script, tmp_path
):
    script("report.sh", 'echo "report $TSLOCK_ATTEMPT" >> log; [ "$TSLOCK_ATTEMPT" != 1 ]')
    script("invoices.sh", 'echo "invoices $TSLOCK_OCCURRENCE" >> log')
    daemons = cron(recipe("crontab"), recipe("crontab"))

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
        assert (called.finish(), called.said("^ran$")) == (0, expected)


def test_the_crontabs_line_for_a_reboot_makes_up_for_a_missed_night(
    start, recipe, script, new_clock
):
    script("report.sh", "echo $TSLOCK_DATE")
    nightly, at_boot = re.findall(r"tslock .*report\.sh", recipe("crontab"))
    clock = new_clock()
    for hours, line, dates in [
        (0, nightly, ["2030-03-03"]),
        (5, at_boot, []),
        (29, at_boot, ["2030-03-04"]),
        (30, at_boot, []),
    ]:
        clock.hold_at(THREE_AM + hours * 3600)
        called = start(*shlex.split(line), **clock.environment)
        assert (called.finish(), called.lines) == (0, dates)
