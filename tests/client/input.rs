//! Names, options and URLs, as people really give them.

use std::time::Duration;

use tslock::{Client, ErrorKind, Options};

use crate::memory;
use crate::support::{Server, at_most, secs};

#[track_caller]
fn refused<T: std::fmt::Debug>(result: tslock::Result<T>, cause: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    assert!(error.to_string().contains(cause), "{error}");
    assert!(!format!("{error:?}").contains("hunter"), "{error}");
}

#[test]
fn bad_names_and_options_are_refused_before_any_io() {
    let server = Server::start("memcached");
    let client = Client::connect(&server.relay_url()).unwrap();
    let long = "x".repeat(1025);
    for (name, cause) in
        [("", "empty"), ("a\r\nflush_all", "'\\r'"), ("job\n", "'\\n'"), (&long, "1025")]
    {
        refused(client.try_lock(name, &Options::new()), cause);
        refused(client.status(name), cause);
        refused(client.force_unlock(name), cause);
    }
    let zero = Duration::ZERO;
    for (options, cause) in [
        (at_most(zero), "lock_at_most_for is 0"),
        (Options::new().lease(zero), "lease is 0"),
        (Options::new().tick(zero), "tick is 0"),
        (Options::new().retry_interval(zero), "retry_interval is 0"),
        (Options::new().wait(Duration::MAX), "365 days"),
        (at_most(secs(366 * 86400)), "365 days"),
        (at_most(secs(1)).lock_at_least_for(secs(2)), "(2s) is longer than lock_at_most_for (1s)"),
    ] {
        refused(client.try_lock("job", &options), cause);
    }
    assert_eq!(server.tell("relay.connections"), 0);
}

#[test]
fn bad_durations_leave_a_lock_as_it_was() {
    let lock = memory().acquire("job", &at_most(secs(60))).unwrap();
    refused(lock.extend(Duration::ZERO), "more than zero");
    refused(lock.renew(Duration::MAX), "365 days");
    refused(lock.auto_renew(secs(60), secs(600)), "must be shorter");
    assert!(lock.unlock().unwrap());
}

#[test]
fn bad_urls_are_refused_with_the_cause_and_no_password() {
    for (url, cause) in [
        ("", "empty"),
        (" \n", "empty"),
        ("localhost", "no scheme"),
        ("/var/lock", "file:"),
        ("memcached:localhost", "followed by //"),
        ("memcached:/app:hunter2@localhost", "two slashes"),
        ("memcached:///:hunter2@localhost", "two slashes"),
        ("memcached://", "no memcached server"),
        ("memcached://app:hunter2@localhost:port", "invalid port"),
        ("memcached://localhost:99999", "invalid port"),
        ("memcached://app:hunter2", "invalid port"),
        ("memcached://a,,b", "empty entry"),
        ("memcached://app:hunter/2@localhost", "%2F"),
        ("memcached://app:1?hunter2@localhost", "%3F"),
        ("memcached://app:1#hunter2@localhost", "%23"),
        ("memcached://localhost/prod", "?env="),
        ("memcached://localhost?timeuot=2s", "\"timeuot\""),
        ("memcached://localhost?password=hunter2", "\"password\""),
        ("memcached://localhost?timeout=2", "no unit"),
        ("memcached://localhost?timeout=0", "more than zero"),
        ("memcached://localhost?env=a&env=b", "twice"),
        ("memcached://localhost?env=a%20b", "' '"),
        ("memcached://localhost?env=", "env is empty"),
        ("memcached://localhost?protocol=ascii", "binary or text"),
        ("memcached://localhost?hash=ketama", "memjs or spymemcached"),
        ("memcached://localhost?ca_file=/ca.pem", "does not use TLS"),
        ("memcached://localhost?protocol=text?password=hunter2", "out of place"),
        ("memcached://localhost?timeout=5s;Password=hunter2", "out of place"),
        ("redis://localhost/0&password=hunter2", "out of place"),
        ("postgres://localhost/app?password=a&hunter2", "%26"),
        ("app:hunter2@a:11211,app:hunter2@b:11211", "a login for each server"),
        ("Username=app;Password=hunter2;Host=db.invalid:5432", "write a URL"),
        ("Password=hunter2;Host=db.invalid:/app", "write a URL"),
        ("user=app password=hunter2 host=db.invalid:5432", "write a URL"),
        ("postgres://db.invalid;password=hunter2/app", "write a URL"),
        ("postgres://db.invalid:5432;password=a@hunter2.invalid/app", "write a URL"),
        ("postgres://db.invalid/app;uid=app;pwd=hunter2", "out of place"),
        ("memcached://2001:db8::1", "in brackets"),
        ("memcached://[::1]:99999", "\"[::1]\""),
        ("jdbc:oracle://app:hunter2@localhost/app", "\"oracle\""),
        ("memcached://app:hunter2@localhost?password_file=/secret", "both a password and"),
        ("memcached://localhost?password_file=/secret", "no user"),
        ("memcached://app@localhost?password_file=", "password_file is empty"),
        ("file://", "names no folder"),
        ("file://locks", "three slashes"),
        ("file:locks", "followed by //"),
        ("memory://localhost", "takes no server"),
    ] {
        refused(Client::connect(url), cause);
    }
    refused(Client::builder().url("memory:").holder("a\tb").connect(), "holder");
    refused(Client::builder().url("memory:").holder("x".repeat(201)).connect(), "200");
    refused(Client::builder().url("memory:").env("a+tick").connect(), "'+'");
    assert!(!format!("{:?}", Client::builder().url("memcached://a:hunter2@b")).contains("hunter"));
}

#[test]
fn a_url_works_however_it_was_typed() {
    let server = Server::start("memcached");
    let _lock = Client::connect(&server.url).unwrap().acquire("job", &Options::new()).unwrap();
    for spelling in [
        " memcached://127.0.0.1:PORT\n",
        "MEMCACHED://LOCALHOST:PORT/",
        "memcache://127.0.0.1:PORT?Protocol=TEXT&timeout=5%20Seconds&env=default&",
        "127.0.0.1:PORT",
        "localhost:PORT, 127.0.0.1:PORT?hash=spymemcached",
        "memcached://127.0.0.1:PORT,",
    ] {
        let url = spelling.replace("PORT", &server.ports[0].to_string());
        assert!(Client::connect(&url).unwrap().status("job").unwrap().is_some(), "{url:?}");
    }
    let client = Client::connect("memcached://[::1],cache:1").unwrap();
    assert!(format!("{client:?}").contains("[::1]:11211"), "{client:?}");
}

#[test]
fn envs_keep_locks_apart_and_an_argument_wins_over_the_url() {
    let server = Server::start("memcached");
    let in_prod = Client::builder().url(format!("{}?env=prod", server.url));
    let _lock = in_prod.clone().connect().unwrap().acquire("job", &Options::new()).unwrap();
    assert_eq!(in_prod.env("test").connect().unwrap().status("job").unwrap(), None);
    let status = Client::builder().url(&server.url).env("prod").connect().unwrap().status("job");
    assert!(status.unwrap().unwrap().holder.ends_with(&format!(":{}", std::process::id())));
}

#[cfg(not(feature = "couchbase"))]
#[test]
fn a_store_that_was_left_out_names_its_feature() {
    refused(Client::connect("couchbase://a:b@localhost/locks"), "feature \"couchbase\"");
}
