//! What `doctor` makes of each bucket.

use tslock::binding::{Checkup, connect};

use crate::support::Server;
use crate::{at, builder};

fn examine(url: &str) -> Checkup {
    connect(builder(url)).unwrap().doctor().unwrap().remove(0)
}

#[test]
fn each_setting_that_could_cost_a_lock_is_reported() {
    let (plain, tls) = (Server::start("couchbase"), Server::start("couchbase-tls"));
    for (url, codes) in [
        (at(&plain, "locks"), &[][..]),
        (at(&plain, "ahead?durability=majority"), &[]),
        (at(&plain, "ephemeral?durability=none"), &["no_durability"]),
        (at(&plain, "degraded"), &["no_durability"]),
        (at(&plain, "private?durability=majority"), &["unchecked"]),
        (at(&plain, "careless"), &["max_ttl", "evictions", "flush_enabled", "no_replicas"]),
        (tls.url.clone(), &[]),
    ] {
        let Checkup { probe, risks, .. } = examine(&url);
        probe.unwrap();
        assert_eq!(risks.iter().map(|risk| risk.code).collect::<Vec<_>>(), codes, "{url}");
    }
}

#[test]
fn a_cluster_that_is_down_fails_and_is_unchecked() {
    let server = Server::start("couchbase");
    server.tell("kill");
    let checkup = examine(&server.url);
    assert_eq!(checkup.server, format!("Couchbase at 127.0.0.1:{}/locks", server.ports[0]));
    assert!(checkup.probe.is_err() && checkup.risks[0].code == "unchecked", "{checkup:?}");
}
