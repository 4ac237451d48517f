//! The examples in `docs/couchbase.md`.

use serde_json::{Map, Value, json};

use crate::connect;
use crate::python::PythonSdk;
use crate::support::Server;

fn block(language: &str) -> &'static str {
    let page = include_str!("../../docs/couchbase.md");
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn the_rust_example_holds_the_document_that_the_page_shows() {
    assert_eq!(block("rust"), include_str!("example.rs"));
    let server = Server::start("couchbase");
    let (client, mut stored) = (connect(&server.url), Value::Null);
    let read = || stored = PythonSdk::connect(&server.url).call(json!(["get", "__lock_billing"]));
    crate::example::bill(&client, read).unwrap();
    assert_eq!(client.status("billing").unwrap(), None);

    let shape = |document: &Value| {
        let field = |(name, value): (&String, &Value)| (name.clone(), json!(value.is_u64()));
        document.as_object().unwrap().iter().map(field).collect::<Map<_, _>>()
    };
    assert_eq!(shape(&stored), shape(&block("json").parse().unwrap()));
    assert_eq!((&stored["name"], &stored["holder"]), (&json!("billing"), &json!("rust")));
    stored["token"].as_str().unwrap().parse::<uuid::Uuid>().unwrap();
    let time = jiff::Timestamp::from_millisecond(stored["requestedDateTime"].as_i64().unwrap());
    assert!(jiff::Timestamp::now().duration_since(time.unwrap()).as_mins().abs() < 5);
}

#[cfg(feature = "cli")]
#[test]
fn the_commands_run() {
    let server = Server::start("couchbase");
    let home = tempfile::tempdir().unwrap();
    let script = block("sh").replace("couchbase://app:secret@db1,db2/locks", &server.url);
    assert!(script.contains(&server.url));
    let output = crate::support::at_home(&home, "sh").args(["-ec", &script]).output().unwrap();
    assert!(output.status.success() && output.stdout.ends_with(b"billed\n"), "{output:?}");
}
