//! A store that is away, slow or full neither drops work nor repeats it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::thread::sleep;

use serde_json::json;

use crate::machine::{Machine, Running, UNTIL_GO};
use crate::support::{Server, eventually, secs};

const WORK: &str = "echo ran >> log";

fn on_memcached() -> (Server, Machine) {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    (server, machine)
}

#[test]
fn a_store_that_is_away_at_the_due_time_only_delays_the_run() {
    let (server, machine) = on_memcached();
    server.tell("kill");
    let replicas = [(); 3].map(|()| machine.start_daily("", WORK));
    replicas.iter().for_each(|replica| replica.await_stderr("retrying"));
    sleep(secs(3));
    server.tell("restart");
    for replica in replicas {
        replica.end().exits(0);
    }
    assert_eq!(machine.read("log"), "ran\n");
}

#[test]
fn a_link_that_goes_dark_after_the_take_or_the_start_does_not_lose_the_run() {
    for landed in ["status job", "check job"] {
        let (server, machine) = on_memcached();
        let options = format!("--url {}", server.relay_url());
        server.send(json!(["relay.delay_replies", 0.5]));
        let cut_off = machine.start_daily(&options, WORK);
        eventually("it has landed", || machine.call(landed).code == Some(0) || machine.has("log"));
        server.tell("relay.mute");
        let healthy = machine.start_daily("", WORK);
        sleep(secs(3));
        server.tell("relay.heal");
        cut_off.end().exits(0);
        healthy.end().exits(0);
        assert_eq!(machine.read("log"), "ran\n", "{landed}");
    }
}

/// Starts a `--once` job through the relay, and has it end while its requests are held back.
fn end_in_the_dark(server: &Server, machine: &Machine, options: &str) -> Running {
    let options = format!("--url {} --once v1 {options}", server.relay_url());
    let holder = machine.start(&options, &format!("echo $$ > pid; {UNTIL_GO}; {WORK}"));
    machine.pid_in("pid");
    server.tell("relay.forget_connections");
    server.tell("relay.hold_requests");
    machine.touch("go");
    holder
}

#[test]
fn a_result_that_is_stored_after_its_lock_ran_out_is_still_a_success() {
    let (server, machine) = on_memcached();
    let holder = end_in_the_dark(&server, &machine, "--lease 9s");
    eventually("the lock runs out", || !machine.is_held());
    server.tell("relay.heal");
    holder.end().exits(0).says("recording the result of \"job\" failed; retrying");
    machine.start("--once v1", WORK).end().exits(0);
    assert_eq!(machine.history("result"), json!(["succeeded"]));
}

#[test]
#[cfg(unix)]
fn only_ctrl_c_ends_the_tries_to_store_a_result_and_even_q_does_not_hide_that() {
    let (server, machine) = on_memcached();
    let holder = end_in_the_dark(&server, &machine, "");
    holder.await_stderr("retrying");
    holder.signal(libc::SIGTERM);
    server.tell("relay.heal");
    assert!(!holder.end().exits(0).stderr.contains("could not be stored"));

    let machine = Machine::on(&server.url);
    let holder = machine.hold("--once v2 -q");
    let pid = machine.pid_in("holding");
    server.tell("kill");
    machine.touch("go");
    eventually("the command ends", || !crate::processes::is_alive(pid));
    eventually("tslock gives up", || {
        holder.signal(libc::SIGINT);
        holder.stderr().contains("succeeded, but its result could not be stored")
    });
    holder.end().exits(0);
}

#[test]
fn a_full_memcached_makes_no_key_look_done() {
    let server = Server::start_with("memcached", &["-M", "-m", "2"]);
    let machine = Machine::on(&server.url);
    let _holder = machine.hold("--once first");
    let mut link = BufReader::new(TcpStream::connect(("127.0.0.1", server.ports[0])).unwrap());
    let mut has_room_after_batch = |size: usize, batch: u32| {
        let value = "x".repeat(size);
        let add = |number| format!("add {size}-{batch}-{number} 0 0 {size}\r\n{value}\r\n");
        link.get_mut().write_all((0..500).map(add).collect::<String>().as_bytes()).unwrap();
        (&mut link).lines().take(500).last().unwrap().unwrap() == "STORED"
    };
    for size in (100..2000).step_by(20) {
        (0..).take_while(|&batch| has_room_after_batch(size, batch)).count();
    }
    machine.touch("go");
    let next = machine.start("--once second --wait 2s", WORK).end();
    assert!(matches!(next.code, Some(75 | 125)) && !machine.has("log"), "{next:?}");
}

#[test]
#[ignore = "make soak"]
fn a_link_that_is_dark_for_14_s_at_the_end_of_a_job_does_not_repeat_it() {
    let (server, machine) = on_memcached();
    let holder = end_in_the_dark(&server, &machine, "");
    let waiter = machine.start("--once v1", WORK);
    sleep(secs(14));
    server.tell("relay.heal");
    holder.end().exits(0);
    waiter.end().exits(0);
    assert_eq!(machine.read("log"), "ran\n");
}

#[test]
#[ignore = "make soak"]
fn the_tries_to_store_a_result_last_two_minutes_and_end_with_a_message() {
    let (server, machine) = on_memcached();
    let began = std::time::Instant::now();
    let holder = end_in_the_dark(&server, &machine, "-q");
    holder.end_after(secs(130)).exits(0).says("its result could not be stored");
    assert!(began.elapsed() >= secs(120));
}

#[test]
#[ignore = "make soak"]
fn replies_that_take_longer_than_the_timeout_do_not_end_a_job() {
    let (server, machine) = on_memcached();
    let options = format!("--url {} --once v1", server.relay_url());
    let holder = machine.hold(&options);
    server.send(json!(["relay.delay_replies", 2.5]));
    sleep(secs(45));
    server.tell("relay.heal");
    machine.touch("go");
    holder.end().exits(0);
}

#[test]
#[ignore = "make soak"]
#[cfg(feature = "postgres")]
fn results_that_wait_out_a_restart_of_postgres_beat_the_waiters() {
    let server = Server::start("postgres");
    let machine = Machine::on(&server.url);
    let start = |number, script: &str| {
        let run = format!("run job-{number} --once v1 --attempts 3 --wait 3m -v -- sh -c");
        Running::start(machine.tslock(&run).arg(script))
    };
    let script = format!("echo $$ > $TSLOCK_NAME; {UNTIL_GO}; {WORK}");
    let mut calls = Vec::new();
    for number in 0..20 {
        calls.push(start(number, &script));
        machine.pid_in(&format!("job-{number}"));
        calls.push_mut(start(number, WORK)).await_stderr("waiting for");
    }
    server.tell("kill");
    machine.touch("go");
    sleep(secs(35));
    server.tell("restart");
    for call in calls {
        call.end_after(secs(30)).exits(0);
    }
    assert_eq!(machine.read("log"), "ran\n".repeat(20));
}

#[test]
#[ignore = "make soak"]
#[cfg(feature = "postgres")]
fn more_waiters_than_postgres_has_connections_leave_room_for_the_holder_and_others() {
    let server = Server::start("postgres");
    let machine = Machine::on(&server.url);
    let holder = machine.hold("--once v1 --lease 2m");
    let waiters: Vec<_> = (0..110).map(|_| machine.start("--once v1", WORK)).collect();
    sleep(secs(40));
    machine.call("run other --timeout 20s -- echo ran").exits(0).prints("ran\n");
    machine.touch("go");
    holder.end().exits(0);
    for waiter in waiters {
        waiter.end_after(secs(30)).exits(0);
    }
    assert!(!machine.has("log"));
}
