//! The `file:` store's files.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tslock::{Client, ErrorKind, Options};

use crate::support::{PATIENCE, secs};

/// The file for the lock `job`. Its name and contents are a stored format.
pub const JOB: &str = "job.NLj7Y3E-gXOEZenKKRp4waLaXu31wLOrJKNvzjjINM4.lock";
pub const VERSION_1: &str = r#"{"version":1,"name":"job","holder":"web-1:7","token":"7c9e6679-7425-40de-944b-e07fc1f90ae7","acquired_at_ms":1700000000000,"expires_at_ms":9700000000000}"#;

pub fn folder() -> (TempDir, Client) {
    let folder = tempfile::Builder::new().prefix("with space é").tempdir().unwrap();
    let client = connect(&folder, PATIENCE);
    (folder, client)
}

pub fn connect(folder: &TempDir, timeout: Duration) -> Client {
    let builder = Client::builder().url(format!("file://{}", folder.path().display()));
    builder.timeout(timeout).connect().unwrap()
}

fn files(folder: &TempDir) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|path| path.is_file() && !path.ends_with("tslock.guard")).collect()
}

#[test]
fn a_held_lock_is_one_file_and_a_free_one_is_none() {
    let (folder, client) = folder();
    let lock = client.acquire("job", &Options::new()).unwrap();
    assert_eq!(files(&folder), [folder.path().join(JOB)]);
    let keys = |json: &[u8]| {
        serde_json::from_slice::<serde_json::Map<_, _>>(json)
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    assert_eq!(keys(&fs::read(folder.path().join(JOB)).unwrap()), keys(VERSION_1.as_bytes()));
    drop(lock);
    assert_eq!(files(&folder), [] as [PathBuf; 0]);
}

#[test]
fn a_version_1_file_holds_until_its_time() {
    let (folder, client) = folder();
    fs::write(folder.path().join(JOB), VERSION_1).unwrap();
    assert_eq!(client.acquire("job", &Options::new()).unwrap_err().holder(), Some("web-1:7"));
    for free in [VERSION_1.replace("97000", "17000"), String::new()] {
        fs::write(folder.path().join(JOB), free).unwrap();
        assert!(client.acquire("job", &Options::new()).unwrap().unlock().unwrap());
    }
}

#[test]
fn a_damaged_or_newer_file_is_reported_by_its_path_until_it_is_forced() {
    let (folder, client) = folder();
    let path = folder.path().join(JOB);
    let newer = VERSION_1.replace("\"version\":1", "\"version\":2");
    for damage in
        [&b"\xff\x00"[..], &VERSION_1.as_bytes()[..40], newer.as_bytes(), &[b'['; 100_000]]
    {
        fs::write(&path, damage).unwrap();
        let error = client.try_lock("job", &Options::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Store);
        assert!(error.message().contains(path.to_str().unwrap()), "{error}");
        assert!(client.force_unlock("job").unwrap());
        assert!(client.try_lock("job", &Options::new()).unwrap().is_some());
    }
}

#[test]
fn a_damaged_tick_record_is_replaced() {
    let (folder, client) = folder();
    let hourly = Options::new().tick(secs(3600));
    drop(client.acquire("job", &hourly).unwrap());
    for damage in ["not json", VERSION_1] {
        fs::write(&files(&folder)[0], damage).unwrap();
        assert!(client.try_lock("job", &hourly).unwrap().is_some());
        assert!(client.try_lock("job", &hourly).unwrap().is_none());
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_a_store_error() {
    let (folder, _) = folder();
    fs::write(folder.path().join("plain"), "").unwrap();
    let client =
        Client::connect(&format!("file://{}/plain/locks", folder.path().display())).unwrap();
    assert_eq!(client.try_lock("job", &Options::new()).unwrap_err().kind(), ErrorKind::Store);
}

#[test]
fn a_huge_path_is_not_echoed() {
    let error = Client::connect(&format!("file:///{}", "x".repeat(1_000_000))).unwrap_err();
    assert!(error.to_string().len() < 200);
}

pub fn run_once(client: &Client, name: &str, key: &str) -> bool {
    client.run(name, &Options::new().once(key), |_| Ok::<_, String>(())).unwrap().executed
}

pub fn history_file(folder: &TempDir, name: &str) -> PathBuf {
    let digest = URL_SAFE_NO_PAD.encode(Sha256::digest(format!("default+runs\n{name}")));
    folder.path().join(format!("records/{name}.{digest}.record"))
}

#[test]
fn a_side_record_is_never_changed_in_place_and_a_dead_writers_draft_does_no_harm() {
    let (folder, client) = folder();
    let path = history_file(&folder, "job");
    assert!(run_once(&client, "job", "v1"));
    let (before, kept) = (fs::read_to_string(&path).unwrap(), folder.path().join("kept"));
    fs::hard_link(&path, &kept).unwrap();
    assert!(before.starts_with(r#"{"version":1,"name":"job","expires_at_ms":"#), "{before}");
    fs::write(path.with_extension("new"), &before[..20]).unwrap();
    assert_eq!(client.history("job").unwrap().len(), 1);

    assert!(run_once(&client, "job", "v2"));
    assert_eq!(fs::read_to_string(kept).unwrap(), before);
    assert_eq!(client.history("job").unwrap().len(), 2);
    assert!(!path.with_extension("new").exists());
}

/// As a virus scanner does. Some of Windows' file systems can't replace a file that is open.
#[test]
fn a_result_is_stored_though_another_program_has_the_record_open_for_a_while() {
    let (folder, client) = folder();
    let scan = |_: &_| {
        let record = File::open(history_file(&folder, "job"))?;
        std::thread::spawn(move || {
            std::thread::sleep(secs(1));
            drop(record);
        });
        std::io::Result::Ok(())
    };
    assert!(client.run("job", &Options::new().once("v1"), scan).unwrap().executed);
    assert_eq!(client.history("job").unwrap()[0].result, tslock::RunResult::Succeeded);
}

#[test]
fn list_and_prune_go_through_a_large_folder() {
    let (folder, client) = folder();
    for number in 0..2500 {
        let name = format!("job-{number}");
        let digest = URL_SAFE_NO_PAD.encode(Sha256::digest(format!("default\n{name}")));
        let ends = if number % 10 == 0 { "97000" } else { "17000" };
        let contents = VERSION_1.replace("job", &name).replace("97000", ends);
        fs::write(folder.path().join(format!("{name}.{digest}.lock")), contents).unwrap();
    }
    assert_eq!(client.list("").unwrap().len(), 250);
    assert_eq!(client.prune().unwrap(), 2250);
    assert_eq!(files(&folder).len(), 250);
}

/// Writes `once` records as every release does, of which every tenth has run out.
pub fn store_keys(folder: &TempDir, count: usize) -> Vec<PathBuf> {
    let store = |number| {
        let name = format!("db.backup#2030-{number}:00");
        let digest = URL_SAFE_NO_PAD.encode(Sha256::digest(format!("default+once\n{name}")));
        let start = name.replace(['.', '#', ':'], "_");
        let path = folder.path().join(format!("records/{start}.{digest}.record"));
        let ends = if number % 10 == 0 { "1700000000000" } else { "null" };
        let header = format!(r#"{{"version":1,"name":"{name}","expires_at_ms":{ends}}}"#);
        fs::write(&path, header + "\n{}").map(|()| path).unwrap()
    };
    (0..count).map(store).collect()
}

#[test]
#[ignore = "make soak"]
fn a_folder_of_110_000_keys_is_checked_listed_and_pruned() {
    let (folder, client) = folder();
    assert!(run_once(&client, "db.backup", "v1"));
    store_keys(&folder, 110_000);
    let (client, started) = (connect(&folder, secs(2)), std::time::Instant::now());
    assert_eq!(client.check(None, &tslock::CheckOptions::new()).unwrap().len(), 1);
    println!("checked after {:.1?}", started.elapsed());
    assert_eq!(client.list("").unwrap().len(), 1);
    println!("listed after {:.1?}", started.elapsed());
    assert_eq!(client.prune().unwrap(), 11_000);
    println!("pruned after {:.1?}", started.elapsed());
}

#[test]
fn a_damaged_file_hides_no_other() {
    let (folder, client) = folder();
    assert!(["bad", "good"].iter().all(|name| run_once(&client, name, "v1")));
    let _held = client.acquire("held é", &Options::new()).unwrap();
    fs::write(history_file(&folder, "bad"), b"\xff\x00").unwrap();
    fs::write(folder.path().join("stray.lock"), "none of ours").unwrap();
    fs::create_dir(folder.path().join("folder.lock")).unwrap();
    fs::write(folder.path().join(JOB), "not json").unwrap();

    let listed = client.list("").unwrap();
    let listed: Vec<_> = listed.iter().map(|job| (&*job.name, job.error.is_some())).collect();
    assert_eq!(listed, [("bad", true), ("good", false), ("held é", false), ("job", true)]);
    assert_eq!(client.prune().unwrap(), 0);
    assert!(client.forget("bad", None).unwrap());
    assert!(!history_file(&folder, "bad").exists() && history_file(&folder, "good").exists());
}

#[cfg(feature = "cli")]
#[test]
fn the_pages_command_works() {
    let (folder, page) = (tempfile::tempdir().unwrap(), include_str!("../../docs/folder.md"));
    let line = page.lines().find_map(|line| line.strip_prefix("tslock ")).unwrap();
    let line = line.replace("/var/lib", folder.path().to_str().unwrap());
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_tslock"));
    assert_eq!(command.args(line.split(' ')).output().unwrap().stdout, b"built\n");
}
