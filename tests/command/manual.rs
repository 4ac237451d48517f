//! The examples in docs/command.md and in the help.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::machine::{Ended, Machine};
use crate::support::Server;

const PAGE: &str = include_str!("../../docs/command.md");

/// Gives an example a real server and real programs in place of the ones that it names.
fn with_real_names(server: &Server, example: &str) -> String {
    let example = example.replace("postgres://app@db/shop", &server.url);
    example.replace("memcached://cache:11211", &server.url).replace("/opt/", "echo ")
}

fn run(machine: &Machine, server: &Server, example: &str) -> Ended {
    let example = with_real_names(server, example);
    machine.shell(&format!("set -eo pipefail\n{example}")).exits(0).says_nothing()
}

/// What cron would run for a variable's line and then a job's.
fn as_cron_runs(crontab: &str) -> String {
    let (variable, job) = crontab.trim().split_once('\n').unwrap();
    format!("{variable} {}", job.trim().splitn(6, ' ').last().unwrap())
}

/// The fields and their types.
fn shape(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, it)| (name, shape(it))).collect(),
        Value::Array(items) => items.iter().take(1).map(shape).collect(),
        Value::String(_) => "text".into(),
        Value::Number(_) => "number".into(),
        Value::Bool(_) | Value::Null => value.clone(),
    }
}

#[test]
fn the_pages_examples_work() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    let mut outputs = Vec::new();
    for block in PAGE.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("crontab", lines) => outputs.push(run(&machine, &server, &as_cron_runs(lines))),
            ("sh", script) => outputs.push(run(&machine, &server, script)),
            ("json", shown) => {
                let printed = outputs.pop().unwrap().json();
                assert_eq!(shape(&printed), shape(&serde_json::from_str(shown).unwrap()));
            }
            (language, _) => assert_eq!(language, "text"),
        }
    }
    let printed: String = outputs.into_iter().map(|ended| ended.stdout).collect();
    assert_eq!(printed, "report.sh\nmigrate.sh\na\n");
}

#[test]
fn the_page_has_every_flag() {
    let script = "for it in run catch-up describe check metrics pause; do tslock $it --help; done";
    let help = Machine::new().shell(script).stdout;
    let flags = help.split_whitespace().filter(|word| word.starts_with("--") && word.len() > 2);
    let flags = flags.filter_map(|flag| flag.split(['[', ']', ')', ',', ';']).next());
    let is_on_page = |flag: &str| {
        [format!("`{flag}`"), format!("{flag} ADDRESS")].iter().any(|it| PAGE.contains(it))
    };
    let missing: BTreeSet<_> = flags.filter(|flag| !is_on_page(flag)).collect();
    assert_eq!(missing, ["--help", "--verbose", "--quiet"].into());
}

#[test]
fn the_helps_crontab_line_runs_the_job_once() {
    let server = Server::start("memcached");
    let machine = Machine::new();
    let help = machine.call("--help").exits(0).stdout;
    let line = &as_cron_runs(help.split_once("runs the job:").unwrap().1);
    run(&machine, &server, line).prints("report.sh\n");
    machine.shell(&with_real_names(&server, line)).exits(0).prints("");
}
