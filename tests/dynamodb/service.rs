//! URLs, setting up, and what the service may answer.

use serde_json::{Value, json};
use tslock::{Client, binding};

use crate::database::{canned, connect, doctor, examples, fails_with, hour, is_refused, locks};
use crate::support::{Server, secs};
use crate::{run_once, state};

const PAGE: &str = include_str!("../../docs/dynamodb.md");

fn core(url: &str) -> binding::ClientHandle {
    binding::connect(Client::builder().url(url).timeout(secs(20))).unwrap()
}

fn refusal(name: &str) -> Value {
    json!([400, {"__type": format!("aws#{name}Exception"), "message": "slow down"}])
}

fn calls(server: &Server, work: impl FnOnce()) -> Vec<String> {
    state(server, json!({"calls": []}));
    work();
    serde_json::from_value(state(server, json!({}))["calls"].take()).unwrap()
}

#[test]
fn urls_are_accepted_or_refused_with_no_request() {
    for url in examples(PAGE, "text")
        .flat_map(str::lines)
        .chain(["DynamoDB://My_Locks/?Region=EU-WEST-1 "])
    {
        Client::connect(url).expect(url);
    }
    for (url, cause) in [
        ("dynamodb://?region=eu-west-1", "must name one table"),
        ("dynamodb://id:s3cret@localhost:8000/locks?region=eu-west-1", "must name one table"),
        ("dynamodb://locks?region=eu.example/", "not the name of a region"),
        ("dynamodb://locks?region=eu-west-1&endpoint=localhost:8000", "http:// or https://"),
        ("dynamodb://locks?region=eu-west-1&endpoint=http://a:s3cret@db", "http:// or https://"),
    ] {
        is_refused(url, cause);
    }
}

#[test]
fn another_kind_of_server_is_an_error() {
    let date = "Date: Tue, 03 Mar 2026 09:00:00 GMT\r\n";
    for (date, body) in [(date, "<html>"), ("", "{}")] {
        let reply =
            format!("HTTP/1.1 200 OK\r\n{date}Content-Length: {}\r\n\r\n{body}", body.len());
        let endpoint = format!("http://127.0.0.1:{}", canned(vec![reply.into()]));
        let url = format!("dynamodb://id:s3cret@locks?region=eu-west-1&endpoint={endpoint}");
        fails_with(&connect(&url), "did not answer as DynamoDB does");
        assert_eq!(doctor(&url), (false, vec!["unencrypted", "unchecked"]));
    }
}

#[test]
#[ignore = "make test-dynamodb"]
fn init_makes_the_tables_that_are_missing() {
    let server = Server::start_with("dynamodb", &["empty"]);
    let client = connect(&server.url);
    fails_with(&client, "tslock init");
    server.send(json!(["dynamodb.create", "locks", ["_id"]]));
    assert!(client.history("bill").unwrap_err().to_string().contains("tslock init"));
    let lines = core(&server.url).init().unwrap();
    assert_eq!(lines[..2], ["found the table locks", "created the table locks_tslock"]);
    assert_eq!(lines[2], "made locks_tslock delete its expired records");
    assert!(run_once(&client, "a") && !run_once(&client, "a"));

    let other = server.url.replace("@locks", "@Other");
    assert_eq!(core(&other).init().unwrap()[0], "created the table Other");
    assert!(run_once(&connect(&other), "a"));
    server.send(json!(["dynamodb.create", "sorted", ["_id", "more"]]));
    fails_with(&connect(&server.url.replace("@locks", "@sorted")), "no sort key");
}

#[test]
#[ignore = "make test-dynamodb"]
fn the_printed_script_makes_the_tables_and_its_policy_is_the_least() {
    let (server, folder) =
        (Server::start_with("dynamodb", &["empty"]), tempfile::tempdir().unwrap());
    let script = core(&server.url).init_script().unwrap().unwrap();
    // In place of AWS's command, it prints what each table is to be.
    let aws = r#"aws() { if [ "$6" = create-table ]; then echo "$8"; fi; }"#;
    let mut shell = std::process::Command::new("sh");
    let output =
        shell.args(["-ec", &format!("{aws}\n{script}")]).current_dir(&folder).output().unwrap();
    for table in String::from_utf8(output.stdout).unwrap().lines() {
        crate::admin(&server, "CreateTable", serde_json::from_str(table).unwrap());
    }
    crate::support::eventually("they are ready", || connect(&server.url).list("").is_ok());
    let policy = std::fs::read(folder.path().join("tslock-policy.json")).unwrap();
    let policy: Value = serde_json::from_slice(&policy).unwrap();
    let all_works = |policy: &Value| {
        state(&server, json!({"policy": policy}));
        let checkup = core(&server.url).doctor().unwrap().remove(0);
        let is_sound = checkup.probe.is_ok() && checkup.history.is_ok();
        is_sound
            && !checkup.risks.iter().any(|it| it.is_unchecked())
            && connect(&server.url).list("").is_ok()
    };
    assert!(all_works(&policy));
    assert!(run_once(&connect(&server.url), "a"));
    for (statement, count) in [(0, 5), (1, 4)] {
        assert_eq!(policy["Statement"][statement]["Action"].as_array().unwrap().len(), count);
        for action in 0..count {
            let mut less = policy.clone();
            less["Statement"][statement]["Action"][action].take();
            assert!(!all_works(&less), "{less}");
            state(&server, json!({"policy": null}));
            connect(&server.url).force_unlock("tslock-doctor-0").unwrap();
        }
    }
}

#[test]
#[ignore = "make test-dynamodb"]
fn throttling_and_server_errors_are_tried_again() {
    let server = Server::start("dynamodb");
    let client = connect(&server.url);
    let lock = client.acquire("job", &hour()).unwrap();
    let left_out =
        json!({"Responses": {}, "UnprocessedKeys": {"locks": {"Keys": [{"_id": {"S": "job"}}]}}});
    state(&server, json!({"replies": [[200, left_out]]}));
    assert!(client.status("job").unwrap().is_some());
    let names = ["ProvisionedThroughputExceeded", "Throttling", "RequestLimitExceeded"];
    let replies = [&names.map(refusal)[..], &[json!([500, {}]), json!([503, "busy"])]].concat();
    state(&server, json!({"replies": replies}));
    assert!(lock.unlock().unwrap());
    assert_eq!(client.status("job").unwrap(), None);

    state(&server, json!({"replies": vec![refusal(names[0]); 1000]}));
    let hasty = Client::builder().url(&server.url).timeout(secs(3)).connect().unwrap();
    fails_with(&hasty, "is throttling");
}

#[test]
#[ignore = "make test-dynamodb"]
fn a_global_table_is_refused_unless_it_is_strongly_consistent() {
    let server = Server::start("dynamodb");
    let describe_as = |consistency| {
        let table = json!({"Replicas": [{"RegionName": "us-east-1"}], "MultiRegionConsistency": consistency});
        state(&server, json!({"replies": [[200, {"Table": table}]]}));
    };
    let client = connect(&server.url);
    for _ in 0..2 {
        describe_as("EVENTUAL");
        fails_with(&client, "is a global table");
    }
    describe_as("STRONG");
    locks(&client);
}

#[test]
#[ignore = "make test-dynamodb"]
fn tls_is_verified() {
    let server = Server::start_with("dynamodb", &["tls"]);
    fails_with(&connect(&server.url), "TLS handshake");
    let url = format!("{}&ca_file={}/ca.pem", server.url, server.folder);
    assert_eq!(doctor(&url), (true, vec![]));
}

#[test]
#[ignore = "make test-dynamodb"]
fn calls_cost_the_requests_that_the_manual_says() {
    let server = Server::start("dynamodb");
    let (client, rival) = (connect(&server.url), connect(&server.url));
    assert_eq!(calls(&server, || locks(&client)), ["DescribeTable", "PutItem", "DeleteItem"]);
    let _lock = rival.acquire("job", &hour()).unwrap();
    let refused = || assert!(client.try_lock("job", &hour()).unwrap().is_none());
    assert_eq!(calls(&server, refused), ["PutItem", "BatchGetItem"]);
    assert_eq!(calls(&server, refused), ["BatchGetItem"]);
    let reads_and_writes = |runs: bool| {
        let calls = calls(&server, || assert_eq!(run_once(&client, "a"), runs));
        let reads = calls.iter().filter(|call| *call == "BatchGetItem").count();
        (reads, calls.len() - reads)
    };
    let (run, skip) = (reads_and_writes(true), reads_and_writes(false));
    assert!(run.0 <= 4 && run.1 <= 8 && skip.0 <= 2 && skip.1 == 0, "{run:?} {skip:?}");
}

#[test]
#[ignore = "make test-dynamodb"]
#[cfg(unix)]
fn a_forked_child_leaves_its_parents_connection_alone() {
    crate::database::a_forked_child_leaves_its_parents_connection_alone(&Server::start("dynamodb"));
}
