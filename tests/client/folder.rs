//! The `file:` store's files.

use std::fs::{self, File};
use std::path::PathBuf;

use tempfile::TempDir;
use tslock::{Client, ErrorKind, Options};

use crate::support::{at_most, ms, secs};

/// The file for the lock `job`. Its name and contents are a stored format.
const JOB: &str = "job.NLj7Y3E-gXOEZenKKRp4waLaXu31wLOrJKNvzjjINM4.lock";
const VERSION_1: &str = r#"{"version":1,"name":"job","holder":"web-1:7","token":"7c9e6679-7425-40de-944b-e07fc1f90ae7","acquired_at_ms":1700000000000,"expires_at_ms":9700000000000}"#;

fn folder() -> (TempDir, Client) {
    let folder = tempfile::Builder::new().prefix("with space é").tempdir().unwrap();
    let builder = Client::builder().url(format!("file://{}", folder.path().display()));
    let client = builder.timeout(ms(500)).connect().unwrap();
    (folder, client)
}

fn files(folder: &TempDir) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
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
fn a_process_stopped_inside_a_change_holds_up_only_its_own_lock() {
    let (folder, client) = folder();
    let stopped = File::create(folder.path().join(JOB)).unwrap();
    stopped.lock().unwrap();
    assert_eq!(client.try_lock("job", &at_most(secs(60))).unwrap_err().kind(), ErrorKind::Store);
    assert!(client.try_lock("other", &at_most(secs(60))).unwrap().is_some());
}

#[test]
fn a_folder_that_cannot_be_made_is_a_store_error() {
    let (folder, _) = folder();
    fs::write(folder.path().join("plain"), "").unwrap();
    let client =
        Client::connect(&format!("file://{}/plain/locks", folder.path().display())).unwrap();
    assert_eq!(client.try_lock("job", &Options::new()).unwrap_err().kind(), ErrorKind::Store);
}
