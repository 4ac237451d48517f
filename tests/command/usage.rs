//! The command line, the default store, and output that has nowhere to go.

use std::fs::DirEntry;
use std::io;

use crate::machine::{Machine, finish};
use crate::support::Server;

const STATE_FOLDER: &str = if cfg!(windows) { "tslock" } else { ".local/state/tslock" };

#[test]
fn mistakes_name_the_flag_and_the_cause_and_touch_nothing() {
    let machine = Machine::new();
    for (options, flag, cause) in [
        ("--at-most 30", "--at-most", "\"30\": it has no unit"),
        ("--wait 1M", "--wait", "minutes or months"),
        ("--lease -5s", "--lease", "negative"),
        ("--timeout -5s", "--timeout", "negative"),
        ("--tick 400d", "--tick", "over 365 days"),
        ("--at-most 0", "--at-most is 0", "more than zero"),
        ("--lease 0s", "--lease is 0", "more than zero"),
        ("--tick 0", "--tick is 0", "more than zero"),
        ("--retry-interval 0", "--retry-interval is 0", "more than zero"),
        ("--timeout 0", "--timeout is 0", "more than zero"),
        ("--at-least 2m --at-most 1m", "--at-least (2m)", "longer than --at-most (1m)"),
        ("--lock-at-most-for 0", "--at-most is 0", "more than zero"),
        ("--once v1 --attempts -1", "--attempts", "1"),
        ("--slots many", "--slots", "many"),
        ("--attempts 2", "--attempts", "--schedule"),
        ("--once v1 --tick 1h", "--once", "--tick"),
        ("--slots 2 --fence", "--slots", "--fence"),
        ("--schedule @reboot", "--schedule", "@reboot"),
        ("--schedule @daily --timezone Mars/Base", "--timezone", "Mars/Base"),
        ("--fair=maybe", "--fair", "maybe"),
        ("--lease forever", "--lease", "forever"),
        ("--grace 5s --kill-after 6s", "--kill-after (6s)", "longer than --grace (5s)"),
        ("--env a+b", "--env \"a+b\"", "has '+'"),
        ("--holder=", "--holder", "is empty"),
        ("--skip-exit-code 256", "--skip-exit-code", "0..=255"),
        ("--on-lost panic", "--on-lost", "terminate or continue"),
        ("--due yesterday", "--due", "not a date or a time"),
        ("--next-due 2026-03-03", "--next-due", "needs --due"),
        ("--once v1 --attempt-delay 5", "--attempt-delay", "no unit"),
        ("--require-url=maybe", "--require-url", "maybe"),
        ("--wiat 5s", "--wiat", "--wait"),
        ("--url=", "URL", "is empty"),
        ("--url memory:?colour=red", "URL", "colour"),
    ] {
        machine.call(&format!("run job {options} -- touch ran")).exits(2).says(flag).says(cause);
    }
    for (name, cause) in [("", "is empty"), ("a\r\nflush_all", "control character")] {
        finish(machine.tslock("run").args([name, "--", "touch", "ran"])).exits(2).says(cause);
    }
    machine.call("run job touch ran").exits(2).says("-- <COMMAND>");
    machine.call("run job").exits(2).says("<COMMAND>");
    machine.call("check --late-after -5m").exits(2).says("--late-after").says("negative");
    machine.call("check --json --prometheus").exits(2).says("--prometheus");
    assert!(!machine.has("ran") && !machine.has("locks"));
}

#[test]
fn huge_input_is_shortened() {
    let machine = Machine::new();
    let huge = "9é".repeat(if cfg!(windows) { 15_000 } else { 40_000 }); // The longest argument.
    for (arguments, code) in [
        ("HUGE", 2),
        ("--HUGE", 2),
        ("status job HUGE", 2),
        ("status job --json=HUGE", 2),
        ("status job --timeout HUGE", 2),
        ("completions HUGE", 2),
        ("run job --at-most=HUGE -- true", 2),
        ("run job --once HUGE -- true", 2),
        ("run job --schedule HUGE -- true", 2),
        ("run job --attempts HUGE -- true", 2),
        ("run job --on-lost HUGE -- true", 2),
        ("run job --skip-exit-code HUGE -- true", 2),
        // Wine crashes on a path so long.
        if cfg!(windows) { ("run job -- HUGE", 127) } else { ("run job -- ./HUGE", 126) },
    ] {
        let ended = machine.call(&arguments.replace("HUGE", &huge)).exits(code).says("…");
        assert!(ended.stderr.len() < 1500, "{arguments}: {} bytes", ended.stderr.len());
    }
}

#[test]
fn letter_case_and_stray_spaces_are_forgiven() {
    let options = ["--at-most", " 5 Minutes\n", "--on-lost", "Continue", "--url", " MEMORY:\n"];
    let machine = Machine::new();
    finish(machine.tslock("run job").args(options).args(["--", "echo", "ran"])).prints("ran\n");
}

#[test]
fn shared_flags_go_before_or_after_the_subcommand_and_beat_the_variable() {
    let machine = Machine::on("not a URL");
    machine.call("status job").exits(2).says("TSLOCK_URL");
    machine.call("--url file: --env prod --holder web-1 -q run job --at-least 1m -- true").exits(0);
    machine.call("status job --url file: --env prod --timeout 5s").exits(0).shows("web-1");
    machine.call("--url file: status job").exits(1);
}

#[test]
fn with_no_url_nothing_runs() {
    let machine = Machine::new();
    let call = |arguments| finish(machine.tslock(arguments).env_remove("TSLOCK_URL"));
    for arguments in ["run job -- echo ran", "run --require-url job -- echo ran", "check"] {
        call(arguments).exits(2).prints("").says("--url").says("TSLOCK_URL").says("file:");
    }
    machine.shell("TSLOCK_URL= tslock check").exits(2);
    assert!(!machine.has(STATE_FOLDER));
    call("run job --require-url --url file: -- echo ran").exits(0).prints("ran\n").says_nothing();
}

#[test]
fn a_url_that_is_not_required_may_be_the_state_folder_with_a_warning() {
    let machine = Machine::new();
    let call = |arguments| finish(machine.tslock(arguments).env_remove("TSLOCK_URL"));
    let folder = machine.path(STATE_FOLDER);
    let ran = call("run job --require-url=False -q --at-least 1m -- echo ran").prints("ran\n");
    ran.says("warning: no store is set").says(folder.to_str().unwrap()).says("this machine only");
    let is_lock = |file: &DirEntry| file.path().extension() == Some("lock".as_ref());
    assert_eq!(folder.read_dir().unwrap().flatten().filter(is_lock).count(), 1);
    call("--require-url=false status job").exits(0);
    call("status job --url file:").exits(0).says_nothing();
}

#[test]
fn a_password_is_never_shown() {
    let server = Server::start("memcached-sasl");
    let machine = Machine::on(&server.url);
    let (url, port) = (&server.url, server.ports[0]);
    assert!(url.contains("s3cr"));
    for (arguments, code) in [
        ("--help".to_owned(), 0),
        ("run --help".to_owned(), 0),
        ("-v run job -- true".to_owned(), 0),
        (format!("-v doctor --json --url {url}"), 0),
        (format!("-v status job --url memcached://app:s3cr-wrong@127.0.0.1:{port}"), 125),
        (format!("status job --url {url}?colour=red"), 2),
        (format!("status job --url {url} --url {url}"), 2),
        (format!("status job --ulr={url}"), 2),
        (format!("status job --timeout {url}"), 2),
        (format!("status job --json={url}"), 2),
        (format!("status job {url}"), 2),
        (format!("{url} status job"), 2),
        (format!("doctor app:s3cr@t@127.0.0.1:{port}"), 2),
        ("doctor postgres:///app?Password=s3cr".to_owned(), 2),
    ] {
        let ended = machine.call(&arguments).exits(code);
        assert!(!format!("{ended:?}").contains("s3cr"), "{arguments}: {ended:?}");
    }
}

#[test]
fn closed_output_changes_no_status() {
    let machine = Machine::new();
    for (arguments, code) in [
        ("--help", 0),
        ("completions bash", 0),
        ("doctor", 0),
        ("status job --json", 1),
        ("unlock job --force", 0),
        ("run job -v -- true", 0),
        ("run job -- no-such-program", 127),
        ("run", 2),
    ] {
        let (_, unread) = io::pipe().unwrap();
        let mut command = machine.tslock(arguments);
        let status = command.stdout(unread.try_clone().unwrap()).stderr(unread).status().unwrap();
        assert_eq!(status.code(), Some(code), "{arguments}");
        #[cfg(unix)] // Wine itself can't start so.
        machine.shell(&format!("tslock {arguments} <&- >&- 2>&-")).exits(code);
    }
}

#[test]
fn an_answer_that_cannot_be_written_is_an_error() {
    let cause = if cfg!(windows) { "os error 112" } else { "No space left" };
    Machine::new().shell("tslock status job > /dev/full").exits(125).says(cause);
}

#[test]
fn man_writes_a_page_for_each_subcommand() {
    let machine = Machine::new();
    machine.call("man new/folder").exits(0);
    machine.shell("cat new/folder/tslock.1").shows("Run a job on one machine at a time");
    machine.shell("cat new/folder/tslock-run.1").shows("TSLOCK_FENCE");
    machine.call("man new/folder/tslock.1").exits(125).says("can't write the man pages");
}

#[test]
fn completions_complete() {
    let machine = Machine::new();
    let script = "source <(tslock completions BASH); COMP_WORDS=(tslock run --at-m); COMP_CWORD=2
        _tslock tslock --at-m run; echo $COMPREPLY";
    machine.shell(script).prints("--at-most\n");
    for shell in ["elvish", "fish", "powershell", "zsh"] {
        machine.call(&format!("completions {shell}")).exits(0).shows("kill-after");
    }
}
