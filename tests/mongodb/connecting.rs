//! URLs, logins, TLS, and setting up.

use std::process::Command;

use serde_json::{Value, json};
use tslock::{Client, binding};

use crate::database::{canned, connect, doctor, examples, fails_with, is_refused, locks};
use crate::support::{Server, secs};
use crate::{admin, database_of, run_once};

const PAGE: &str = include_str!("../../docs/mongodb.md");

#[test]
fn the_manuals_urls_and_the_drivers_are_accepted() {
    let pasted = [
        "mongodb+srv://u:p@cluster0.ab1cd.example/?retryWrites=true&w=majority&appName=Cluster0",
        "MongoDB://u:p@a:27017,b:27017/app?ssl=true&replicaSet=atlas-0&authSource=admin\n",
        "mongodb://[::1]/?directConnection=true&serverSelectionTimeoutMS=2000&appName=mongosh+2.3",
        "mongodb://u:p@db/app?authMechanism=DEFAULT&readPreference=secondary&maxPoolSize=5&w=0",
    ];
    for url in examples(PAGE, "text").flat_map(str::lines).chain(pasted) {
        Client::connect(url).expect(url);
    }
}

#[test]
fn a_url_that_cannot_be_honoured_is_refused() {
    for (url, cause) in [
        ("mongodb://", "names no MongoDB host"),
        ("mongodb://%2Ftmp%2Fmongodb-27017.sock", "names no MongoDB host"),
        ("mongodb://app:s3cret@db/local", "not replicated"),
        ("mongodb://db/app.locks", "name of a database"),
        ("mongodb://db?collection=", "collection is empty"),
        ("mongodb://app:s3cret@db?authMechanism=MONGODB-AWS", "must be SCRAM-SHA-256"),
        ("mongodb://db?tls=true&ssl=false", "disagree"),
        ("mongodb://db?tls=false&tlsCAFile=ca.pem", "turns TLS off"),
        ("mongodb://db?loadBalanced=true", "not supported"),
        ("mongodb://db?replicaSett=main", "unknown parameter"),
        ("mongodb+srv://db.example:27017", "no port"),
        ("mongodb+srv://a.example,b.example", "one name"),
        ("mongodb+srv://db.example?nameserver=dns", "IP address"),
    ] {
        is_refused(url, cause);
    }
}

#[test]
fn another_kind_of_server_is_an_error() {
    let too_large = [u32::MAX, 0, 0, 2013, 0, 0].map(u32::to_le_bytes).concat();
    for reply in [b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec(), too_large] {
        let url = format!("mongodb://app:s3cret@127.0.0.1:{}", canned(vec![reply]));
        fails_with(&connect(&url), "did not answer as MongoDB does");
        assert_eq!(doctor(&url), (false, vec!["unencrypted", "unchecked"]));
    }
}

#[test]
#[ignore = "make test-mongodb"]
fn either_scram_logs_in_and_a_refusal_says_why() {
    let server = Server::start("mongodb");
    let (name, port) = (database_of(&server), server.ports[0]);
    let url = |login: &str, rest: &str| format!("mongodb://{login}127.0.0.1:{port}/{name}{rest}");
    // SCRAM-SHA-256 drops a soft hyphen from a password, and SCRAM-SHA-1 keeps it.
    for (user, mechanism) in [("a=1,b", "SCRAM-SHA-1"), ("é=2", "SCRAM-SHA-256")] {
        let rest = json!({"pwd": "s3cr\u{ad}é", "roles": ["locks"], "mechanisms": [mechanism]});
        admin(&server, ("createUser", user), rest);
        locks(&connect(&url(&format!("{}:s3cr%C2%AD%C3%A9@", user.replace(',', "%2C")), "")));
    }
    locks(&connect(&format!("{}&authMechanism=scram-sha-1", server.url)));

    fails_with(&connect(&url("app:s3cr@", "")), "refused the login");
    fails_with(&connect(&format!("{}&authSource=admin", server.url)), "authSource");
    fails_with(&connect(&url("", "")), "give a user and password");
    fails_with(&connect(&format!("{}&collection=other", server.url)), "not authorized");
    fails_with(&connect(&format!("{}&replicaSet=other", server.url)), "not in the replica set");
}

#[test]
#[ignore = "make test-mongodb"]
fn a_new_connection_uses_a_rotated_password() {
    let (server, file) = (Server::start("mongodb"), tempfile::NamedTempFile::new().unwrap());
    let url = server.relay_url().replace(":s3cr%40t%2Fpass", "");
    let client = connect(&format!("{url}&password_file={}", file.path().display()));
    for password in ["s3cret-1", "s3cret-2"] {
        admin(&server, ("updateUser", "app"), json!({"pwd": password}));
        std::fs::write(&file, format!("{password}\n")).unwrap();
        server.tell("relay.drop_connections");
        locks(&client);
    }
}

#[test]
#[ignore = "make test-mongodb"]
fn a_lone_server_works_over_tls_that_is_verified() {
    let server = Server::start_with("mongodb", &["alone", "tls"]);
    let folder = &server.folder;
    let url = |parameters: &str| format!("{}?{parameters}", server.url);
    let verified = url(&format!("tls=true&tlsCAFile={folder}/ca.pem"));
    assert!(run_once(&connect(&verified), "a") && !run_once(&connect(&verified), "a"));
    locks(&connect(&format!("{verified}&tlsCertificateKeyFile={folder}/both.pem")));
    fails_with(&connect(&url("ssl=true")), "TLS handshake");
    assert_eq!(doctor(&verified), (true, vec![]));
    assert_eq!(doctor(&url("tlsInsecure=true")), (true, vec!["unverified"]));
    assert_eq!(doctor(&server.url), (true, vec!["unencrypted"]));

    // This is how a member looks while it is taken out of its set for maintenance.
    fails_with(&connect(&url("replicaSet=main")), "not in the replica set");
    let two = server.url.replace("@127", &format!("@localhost:{},127", server.ports[0]));
    fails_with(&connect(&two), "is in no replica set");
}

#[test]
#[ignore = "make test-mongodb"]
fn doctor_finds_an_index_that_deletes_locks_and_says_when_it_may_not_look() {
    let server = Server::start("mongodb");
    let index = |field: &str| {
        let index = json!({"key": {field: 1}, "name": field, "expireAfterSeconds": 3600});
        admin(&server, ("createIndexes", "shedLock"), json!({"indexes": [index]}));
    };
    index("lockUntil");
    assert_eq!(doctor(&server.url), (true, vec!["unencrypted", "few_members"]));
    index("lockedAt");
    assert_eq!(doctor(&server.url).1[2..], ["ttl_index"]);

    let resource = json!({"db": database_of(&server), "collection": "shedLock"});
    let privileges = json!([{"resource": resource, "actions": ["listIndexes"]}]);
    admin(&server, ("revokePrivilegesFromRole", "locks"), json!({"privileges": privileges}));
    assert_eq!(doctor(&server.url).1[2..], ["unchecked"]);
}

/// The server comes without `mongosh`, so this stands in for it, and prints each command.
const SHELL: &str = r#"
const say = (name, subject, rest) => console.log(JSON.stringify([name, subject, rest]));
const db = {getSiblingDB: () => ({
  getCollection: (name) => ({createIndex: (key, options) =>
    say("createIndexes", name, {indexes: [{key, name: "expiresAt_1", ...options}]})}),
  createRole: ({role, ...rest}) => say("createRole", role, rest),
  grantRolesToUser: (user, roles) => say("grantRolesToUser", user, {roles}),
})};"#;

#[test]
#[ignore = "make test-mongodb"]
fn init_makes_the_index_and_its_script_grants_enough() {
    let server = Server::start("mongodb");
    let core = binding::connect(Client::builder().url(&server.url).timeout(secs(20))).unwrap();
    assert!(core.init().unwrap_err().to_string().contains("not authorized"));
    admin(&server, ("updateUser", "app"), json!({"roles": ["readWrite"]}));
    assert_eq!(core.init().unwrap(), core.init().unwrap());
    let indexes = admin(&server, ("listIndexes", "shedLock_tslock"), json!({}));
    assert_eq!(indexes["cursor"]["firstBatch"][1]["expireAfterSeconds"], 0);

    admin(&server, ("updateUser", "app"), json!({"roles": []}));
    fails_with(&connect(&server.url), "not authorized");
    let script = SHELL.to_owned() + &core.init_script().unwrap().unwrap();
    assert!(!script.contains("s3cr"));
    let output = Command::new("node").args(["-e", &script]).output().expect("node is missing");
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let (name, subject, rest): (String, String, Value) = serde_json::from_str(line).unwrap();
        admin(&server, (&name, &subject), rest);
    }
    assert!(run_once(&connect(&server.url), "a"));
    assert_eq!(doctor(&server.url), (true, vec!["unencrypted", "few_members"]));
}

#[test]
#[ignore = "make test-mongodb"]
#[cfg(unix)]
fn a_forked_child_leaves_its_parents_connection_alone() {
    crate::database::a_forked_child_leaves_its_parents_connection_alone(&Server::start("mongodb"));
}
