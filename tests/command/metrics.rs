//! `metrics`. A real Prometheus scrapes it in tests/examples.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use crate::machine::{Machine, Running};
use crate::resources::{resident_kib, threads};
use crate::support::{PATIENCE, Server, eventually, ms};

struct Exporter {
    running: Running,
    address: String,
}

impl Exporter {
    fn start(machine: &Machine, options: &str) -> Self {
        let arguments = format!("metrics --listen localhost:0 {options}");
        let running = Running::start(&mut machine.tslock(&arguments));
        running.await_stderr("/metrics\n");
        let said = running.stderr();
        let address = said.rsplit_once("http://").unwrap().1.replace("/metrics\n", "");
        Self { running, address }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// Whatever comes back before the server hangs up.
    fn ask(&self, request: &str) -> String {
        let (mut stream, mut answer) = (self.connect(), String::new());
        let _ = stream.write_all(request.as_bytes());
        let _ = stream.read_to_string(&mut answer);
        answer
    }

    fn scrape(&self) -> String {
        self.ask("GET /metrics HTTP/1.1\r\nHost: tslock\r\n\r\n")
    }

    fn threads(&self) -> usize {
        threads(self.running.pid() as u32).len()
    }

    fn resident_kib(&self) -> usize {
        resident_kib(self.running.pid() as u32)
    }
}

#[test]
fn it_serves_what_check_finds_and_only_where_it_is_told() {
    let machine = Machine::new();
    for hours in ["5h", "2h"] {
        machine.call_earlier(hours, "run job --schedule '@every 1h' -- false").exits(1);
    }
    machine.call("pause job").exits(0);
    let exporter = Exporter::start(&machine, "job never-ran");
    let page = exporter.scrape();
    assert!(page.starts_with("HTTP/1.1 200 OK\r\n") && page.ends_with('\n'), "{page}");
    for line in [
        "\ntslock_up{env=\"default\"} 1\n",
        "\ntslock_job_state{env=\"default\",name=\"job\",state=\"paused\"} 1\n",
        "\ntslock_job_state{env=\"default\",name=\"never-ran\",state=\"unknown\"} 1\n",
        "\ntslock_job_consecutive_failures{env=\"default\",name=\"job\"} 2\n",
        "\n# TYPE tslock_job_missed_total counter\n",
    ] {
        assert!(page.contains(line), "no {line:?} in {page}");
    }
    let missed =
        page.split_once("tslock_job_missed_total{env=\"default\",name=\"job\"} ").unwrap().1;
    assert!(missed.starts_with(['3', '4']), "{missed}");

    assert!(exporter.ask("GET /metrics?a=b HTTP/1.0\r\n\r\n").contains("tslock_up"));
    assert!(exporter.ask("HEAD /metrics HTTP/1.1\r\n\r\n").ends_with("\r\n\r\n"));
    assert!(exporter.ask("GET / HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404"));
    assert!(exporter.ask("DELETE /metrics HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 405"));
    let port = exporter.address.rsplit_once(':').unwrap().1;
    // Linux would refuse this if the server had taken the port on every address.
    TcpListener::bind(format!("127.0.0.2:{port}")).unwrap();
}

#[test]
#[cfg(unix)]
fn sigterm_ends_it_with_0() {
    let exporter = Exporter::start(&Machine::new(), "");
    assert!(exporter.scrape().contains("tslock_up"));
    exporter.running.signal(libc::SIGTERM);
    exporter.running.end().exits(0).prints("");
}

#[test]
fn a_failing_store_is_tslock_up_0_and_one_warning() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    server.tell("kill");
    let exporter = Exporter::start(&machine, "");
    thread::sleep(ms(1100));
    let page = exporter.scrape();
    assert!(page.contains(" 200 ") && page.ends_with("\ntslock_up{env=\"default\"} 0\n"), "{page}");
    assert_eq!(exporter.running.stderr().matches("warning").count(), 1);
    server.tell("restart");
    machine.call("run job --once v1 -- true").exits(0);
    eventually("the job is reported", || exporter.scrape().contains("state=\"ok\"} 1\n"));
}

#[test]
fn scrapes_that_come_during_a_read_share_it() {
    let server = Server::start("memcached");
    let exporter = Exporter::start(&Machine::on(&server.relay_url()), "--timeout 1m");
    server.tell("relay.hold_requests");
    thread::sleep(ms(1100));
    let mut scrapes: Vec<_> = (0..20).map(|_| exporter.connect()).collect();
    for scrape in &mut scrapes {
        scrape.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    }
    eventually("all have arrived", || exporter.threads() > 20);
    server.tell("relay.heal");
    let pages: HashSet<_> = scrapes.into_iter().map(|it| io::read_to_string(it).unwrap()).collect();
    // Each read has a time of its own.
    assert_eq!(pages.len(), 1);
    assert!(pages.iter().all(|page| page.contains("tslock_check_timestamp_seconds{")));
}

#[test]
fn slow_and_oversized_requests_neither_keep_a_scrape_out_nor_make_it_grow() {
    let machine = Machine::new();
    let exporter = Exporter::start(&machine, "");
    let before = exporter.resident_kib();
    let dawdle = |_| {
        let mut stream = exporter.connect();
        let _ = stream.write_all(b"GET /metrics HTTP/1.1\r\nX: ");
        stream
    };
    let mut slow: Vec<_> = (0..300).map(dawdle).collect();
    let huge = "x".repeat(30_000_000);
    for start in ["GET /", "GET /metrics HTTP/1.1\r\nX: ", "\0"] {
        assert_eq!(exporter.ask(&format!("{start}{huge}")), "");
    }
    let post = format!("POST /metrics HTTP/1.1\r\nContent-Length: 30000000\r\n\r\n{huge}");
    assert!(!exporter.ask(&post).contains("tslock_up"));
    assert!(exporter.scrape().contains("tslock_up{env=\"default\"} 1"));
    let (threads, growth) = (exporter.threads(), exporter.resident_kib().saturating_sub(before));
    // Wine gives each thread a megabyte of its own.
    let most = 25_000 + if cfg!(windows) { threads * 1024 } else { 0 };
    assert!(threads < 150 && growth < most, "{threads} threads, and {growth} KiB more");

    let mut last = slow.pop().unwrap();
    eventually("one that keeps sending is cut off", || last.write_all(b"x").is_err());
}

#[test]
fn an_address_that_is_in_use_or_unclear_is_refused() {
    let (machine, taken) = (Machine::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap();
    let in_use = machine.call(&format!("metrics --listen {address}")).exits(2);
    in_use
        .says(&format!("can't listen on {address}: "))
        .says(&TcpListener::bind(address).unwrap_err().to_string());
    for address in ["9464", ":9464", "127.0.0.1", "127.0.0.1:70000", "http://127.0.0.1:9464"] {
        machine.call(&format!("metrics --listen {address}")).exits(2).says("IP address and a port");
    }
    machine.call("metrics").exits(2).says("--listen");
    machine.shell("tslock metrics --listen 127.0.0.1:0 ''").exits(2).says("is empty");
}
