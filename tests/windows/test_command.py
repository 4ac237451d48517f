"""The `tslock` command in PATH, on Windows or under Wine. It needs no server."""

import _winapi
import ctypes
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

PATIENCE = 60
IS_WINE = hasattr(ctypes.windll.ntdll, "wine_get_version")
CONTROL_C_EXIT = 0xC000013A
PRINT_ARGUMENTS = "import json, sys; print(json.dumps(sys.argv[1:]))"
AWKWARD = ["two words", "", "a&echo b", "a|b>c", 'say "hi"', "back\\", "^(x);", "tâche"]
# Writes its pid to the file that it is given, and stays until the test says `go`.
WORKER = """
import os, pathlib, subprocess, sys, time
name, *child = sys.argv[1:]
if child:
    subprocess.Popen([sys.executable, __file__, *child], creationflags=subprocess.DETACHED_PROCESS)
try:
    pathlib.Path(name).write_text(f"{os.getpid()}\\n")
    while name != "leaver" and not os.path.exists("go"):
        time.sleep(0.05)
except KeyboardInterrupt:
    pathlib.Path("interrupted").touch()
"""
# Stands for a shell: it runs a command on its console, and presses a key once a file appears.
SHELL = """
import ctypes, os, signal, subprocess, sys, time
event, cue, *command = sys.argv[1:]
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
signal.signal(signal.SIGINT, lambda *_: open("shell interrupted", "w").close())
signal.signal(signal.SIGBREAK, lambda *_: None)
child = subprocess.Popen(command)
while child.poll() is None and not (os.path.exists(cue) and os.path.getsize(cue)):
    time.sleep(0.05)
if child.poll() is None:
    ctypes.windll.kernel32.GenerateConsoleCtrlEvent(int(event), 0)
os._exit(ctypes.c_int(child.wait()).value)
"""
# Stands for a terminal: it runs a command on its console, and prints what that shows at the end.
SCREEN = """
import _winapi, ctypes, json, msvcrt, subprocess, sys
kernel, count = ctypes.windll.kernel32, ctypes.byref(ctypes.c_ulong())
text, colours = ctypes.create_unicode_buffer(4001), (ctypes.c_ushort * 4000)()
handle = _winapi.CreateFile("CONOUT$", 0xC0000000, 3, 0, _winapi.OPEN_EXISTING, 0, 0)
screen = msvcrt.open_osfhandle(handle, 0)
kernel.SetConsoleMode(handle, 7)  # As Windows Terminal has it, with escape sequences.
subprocess.run(sys.argv[1:], stdout=screen, stderr=screen)
kernel.ReadConsoleOutputCharacterW(handle, text, 4000, 0, count)
kernel.ReadConsoleOutputAttribute(handle, colours, 4000, 0, count)
# Wine shows an escape sequence as it is.
print(json.dumps([text.value, len(set(colours)) > 1 or "[32m" in text.value]))
"""


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TSLOCK_URL", (tmp_path / "locks").as_uri())
    Path("worker.py").write_text(WORKER)
    yield
    Path("go").touch()


def call(*words, status=0):
    options = {"capture_output": True, "encoding": "utf-8", "timeout": PATIENCE}
    ended = subprocess.run(["tslock", *words], **options)
    assert ended.returncode == status, ended
    return ended


def python(source):
    return ["--", sys.executable, "-c", source]


def start(*options, workers=("job",), shell=()):
    """On a console of its own, as under Task Scheduler."""
    command = ["tslock", "run", "job", *options, "--", sys.executable, "worker.py", *workers]
    if shell:
        command = [sys.executable, "-c", SHELL, *shell, *command]
    with open("stderr", "w") as log:
        return subprocess.Popen(command, stderr=log, creationflags=subprocess.CREATE_NO_WINDOW)


def on_screen(*words):
    """What a console shows after this call, and whether any of it is in colour."""
    command = [sys.executable, "-c", SCREEN, "tslock", *words]
    options = {"timeout": PATIENCE, "creationflags": subprocess.CREATE_NO_WINDOW}
    return json.loads(subprocess.check_output(command, **options))


def eventually(condition):
    give_up = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(0.05)


def worker(name):
    """A handle on the process, once it has started."""
    eventually(lambda: Path(name).exists() and Path(name).read_text().endswith("\n"))
    return _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, int(Path(name).read_text()))


def ends(process, within=PATIENCE):
    return _winapi.WaitForSingleObject(process, within * 1000) == _winapi.WAIT_OBJECT_0


def history(field):
    return [run[field] for run in json.loads(call("history", "job", "--json").stdout)]


@pytest.mark.parametrize("code", [0, 3, 256, 0xC0000005])
def test_the_exit_status_is_the_commands_own_in_full(code):
    exit = f"import ctypes; ctypes.windll.kernel32.ExitProcess({code})"
    call("run", "job", "--once", "v1", *python(exit), status=code)
    assert history("result") == ["failed" if code else "succeeded"]


def test_the_command_gets_its_arguments_and_variables():
    words = [*AWKWARD, "%PATH%", "two\nlines", "*"]
    assert json.loads(call("run", "job", *python(PRINT_ARGUMENTS), *words).stdout) == words
    shown = call("run", "job", "--once", "v1", "--", "cmd", "/c", "set", "TSLOCK_").stdout
    assert {"TSLOCK_NAME=job", "TSLOCK_OCCURRENCE=v1"} <= set(shown.splitlines())


def test_a_missing_command_is_127_and_frees_the_lock():
    assert "cmd /c" in call("run", "job", "--", "no-such-program", status=127).stderr
    call("status", "job", status=1)


@pytest.mark.parametrize(
    "name", ["report", "REPORT.CMD", r"my tools\report", "my tools/report.cmd"]
)
def test_a_batch_file_is_found_as_cmd_would_find_it(name, monkeypatch):
    Path("my tools").mkdir()
    Path("my tools/report").write_text("#!/bin/sh\n")
    Path("my tools/report.cmd").write_text("@echo ran %1\n@exit /b 7\n")
    monkeypatch.setenv("PATH", os.path.abspath("my tools"), prepend=os.pathsep)
    assert call("run", "job", "--", name, "daily", status=7).stdout == "ran daily\n"


def test_a_batch_files_arguments_stay_text():
    Path("show.py").write_text(PRINT_ARGUMENTS)
    Path("show.cmd").write_text(f'@"{sys.executable}" show.py %*\n')
    assert json.loads(call("run", "job", "--", "show.cmd", *AWKWARD).stdout) == AWKWARD
    call("run", "job", "--", "show.cmd", "one\necho two", status=126)


@pytest.mark.parametrize("name", ["report.ps1", "report"])
def test_a_powershell_script_gets_its_arguments_as_text(name):
    Path("report.ps1").write_text("ConvertTo-Json -Compress -EscapeHandling EscapeNonAscii $args")
    words = ["two words", "$(exit 3)", "a;b"]
    assert json.loads(call("run", "job", "--", name, *words).stdout) == words
    call("run", "job", "--", "missing.ps1", status=127)


def test_a_second_call_is_skipped_while_the_first_runs():
    holder = start()
    worker("job")
    call("run", "job", "--skip-exit-code", "9", *python("pass"), status=9)
    Path("go").touch()
    assert holder.wait(PATIENCE) == 0
    call("status", "job", status=1)


def test_killing_tslock_ends_the_command_and_its_orphans():
    holder = start(workers=["job", "leaver", "orphan"])
    processes = [worker("job"), worker("orphan")]
    holder.kill()
    assert all(map(ends, processes))


def test_what_a_finished_command_left_behind_runs_on():
    assert start(workers=["leaver", "daemon"]).wait(PATIENCE) == 0
    assert not ends(worker("daemon"), within=1)


@pytest.mark.parametrize("cause", [["unlock", "job", "--force"], ["stop", "job"]])
def test_a_loss_sends_ctrl_c_and_then_ends_what_is_left(cause):
    holder = start("--lease=6s", "--kill-after=4s", "--once=v1", workers=["job", "deaf"])
    processes = [worker("job"), worker("deaf")]
    call(*cause)
    assert holder.wait(PATIENCE) == 124
    assert all(ends(process, within=0) for process in processes)
    assert Path("interrupted").exists()


def test_a_loss_spares_the_shell_that_shares_the_console():
    shell = start("--lease=6s", shell=["0", "never"])
    job = worker("job")
    call("unlock", "job", "--force")
    assert shell.wait(PATIENCE) == 124
    assert ends(job, within=0)
    assert not Path("shell interrupted").exists()


def test_a_time_limit_ends_the_command():
    call("run", "job", "--at-most=2s", *python("import time; time.sleep(600)"), status=124)


def test_ctrl_c_reaches_the_command_and_the_lock_outlasts_it():
    assert start("--once=v1", shell=["0", "job"]).wait(PATIENCE) == 0
    assert Path("interrupted").exists()
    assert history("detail") == ["exit 0 after Ctrl-C"]
    call("status", "job", status=1)


@pytest.mark.skipif(IS_WINE, reason="Wine 8 can't send Ctrl-Break")
def test_ctrl_break_ends_the_command_and_frees_the_lock():
    assert start("--once=v1", shell=["1", "job"]).wait(PATIENCE) != 0
    assert history("detail")[0].endswith("after Ctrl-Break")
    call("status", "job", status=1)


def test_ctrl_c_ends_a_wait():
    call("run", "job", "--at-least=1h", *python("pass"))
    assert start("--wait=1h", "-v", shell=["0", "stderr"]).wait(PATIENCE) == CONTROL_C_EXIT
    assert not Path("job").exists()


def test_a_console_is_told_of_a_skip_and_a_wait_unless_quiet():
    call("run", "job", "--at-least=1h", "--holder=web-1", *python("pass"))
    assert 'skipped: lock "job" is held by web-1' in on_screen("run", "job", *python("pass"))[0]
    assert on_screen("run", "job", "-q", "--wait=2s", *python("pass"))[0].strip() == ""
    if IS_WINE:  # A real console clears the line.
        assert 'waiting for "job"' in on_screen("run", "job", "--wait=3s", *python("pass"))[0]


def test_tables_are_in_colour_unless_no_color_is_set(monkeypatch):
    call("run", "job", "--once=v1", *python("pass"))
    assert on_screen("list")[1]
    monkeypatch.setenv("NO_COLOR", "1")
    text, is_in_colour = on_screen("list")
    assert "✓" in text and not is_in_colour


def test_contenders_in_many_processes_run_a_key_once():
    append = python("open('runs', 'a').write('x')")
    calls = [subprocess.Popen(["tslock", "run", "job", "--once=v1", *append]) for _ in range(6)]
    assert [it.wait(PATIENCE) for it in calls] == [0] * 6
    assert Path("runs").read_text() == "x"


@pytest.mark.parametrize("spelling", ["file://{}", "file:///{}", "file:{}", "FILE://localhost/{}"])
def test_each_spelling_of_a_folder_is_the_same_store(spelling):
    call("run", "job", "--at-least=1h", *python("pass"))
    call("status", "job", "--url", spelling.format(os.path.abspath("locks")))


def test_the_default_folder_is_under_local_app_data(monkeypatch):
    monkeypatch.setenv("LOCALAPPDATA", os.path.abspath("local"))
    call("run", "job", "--url=file:", "--at-least=1h", *python("pass"))
    assert list(Path("local/tslock").glob("job.*.lock"))


@pytest.mark.parametrize("name", ["nul", "AUX", "a:b*?"])
def test_a_name_that_no_file_may_have_is_an_ordinary_lock(name):
    call("run", name, "--at-least=1h", *python("pass"))
    assert [job["name"] for job in json.loads(call("list", "--json").stdout)] == [name]
    call("unlock", name, "--force")


def test_what_windows_cannot_do_is_said():
    assert "no drive" in call("status", "job", "--url=file:///locks", status=2).stderr
    refusal = call("status", "job", "--url=memcached:///C:/cache.sock", status=125).stderr
    assert "host and port" in refusal


def test_an_operator_can_follow_a_scheduled_job():
    call("run", "job", "--schedule=0 3 * * *", *python("pass"))
    call("catch-up", "job", "--within=2d", *python("exit(1)"))
    assert json.loads(call("describe", "job", "--json").stdout)["state"] == "ok"
    for words in (["check"], ["pause", "job", "--for=1h"], ["resume", "job"], ["prune"]):
        call(*words)
    call("forget", "job")
    call("describe", "job", status=1)


def test_the_task_scheduler_recipe_runs_its_job_once():
    page = (Path(__file__).parents[2] / "docs/windows.md").read_text(encoding="utf-8")
    arguments = re.search(r"-Argument '(.*)'", page)[1]
    Path("report.cmd").write_text("@echo ran>>runs\n")
    for _ in range(2):
        subprocess.run(f"tslock {arguments}", check=True, timeout=PATIENCE)
    assert Path("runs").read_text() == "ran\n"
