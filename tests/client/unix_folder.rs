//! The `file:` store under Unix's users, permissions, links and file locks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::panic::{AssertUnwindSafe, catch_unwind};

use tempfile::TempDir;
use tslock::{Client, ErrorKind, Options};

use crate::folder::{JOB, VERSION_1, connect, folder, history_file, run_once, store_keys};
use crate::support::{at_most, ms, secs};

const ANN: u32 = 61_001;
const BOB: u32 = 61_002;
/// A group that both are in, though it is the main group of neither.
const STAFF: u32 = 61_003;

/// Does `work` in a process of that user, whose umask shares nothing.
#[track_caller]
fn as_user(user: u32, folder: &TempDir, work: impl FnOnce(&Client)) {
    // SAFETY: the child uses only tslock, which is made to survive a fork, and then exits.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            // SAFETY: the one pointer is to a constant, and the calls change only this process.
            let failed = unsafe {
                libc::umask(0o077);
                libc::setgroups(1, &STAFF) | libc::setgid(user) | libc::setuid(user)
            };
            assert_eq!(failed, 0);
            let builder = Client::builder().url(format!("file://{}", folder.path().display()));
            work(&builder.holder(user.to_string()).timeout(secs(10)).connect().unwrap());
        }));
        // SAFETY: it ends the child with its locks held, and runs no exit handlers.
        unsafe { libc::_exit(outcome.is_err().into()) };
    }
    let mut status = -1;
    // SAFETY: `status` outlives the call.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0, "the user {user} failed");
}

fn can_change_user() -> bool {
    // SAFETY: it has no arguments, and can't fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    if !is_root {
        // The test runner would hide what `eprintln!` writes.
        io::stderr().write_all(b"NOT RUN: a test of a shared folder, which needs root\n").unwrap();
    }
    is_root
}

#[test]
fn a_process_stopped_inside_a_change_holds_up_only_its_own_lock() {
    let (folder, _) = folder();
    let client = connect(&folder, secs(2));
    let stopped = File::create(folder.path().join(JOB)).unwrap();
    stopped.lock().unwrap();
    assert_eq!(client.try_lock("job", &at_most(secs(60))).unwrap_err().kind(), ErrorKind::Store);
    assert!(client.try_lock("other", &at_most(secs(60))).unwrap().is_some());
}

#[test]
fn a_link_in_place_of_a_record_is_damage_and_is_not_followed() {
    let (folder, client) = folder();
    assert!(["good", "linked"].iter().all(|name| run_once(&client, name, "v1")));
    fs::remove_file(history_file(&folder, "linked")).unwrap();
    symlink(history_file(&folder, "good"), history_file(&folder, "linked")).unwrap();
    let listed = client.list("").unwrap();
    let listed: Vec<_> = listed.iter().map(|job| (&*job.name, job.error.is_some())).collect();
    assert_eq!(listed, [("good", false), ("linked", true)]);
    assert!(client.forget("linked", None).unwrap() && history_file(&folder, "good").exists());
}

#[test]
fn check_and_list_do_not_open_the_keys() {
    if !can_change_user() {
        return;
    }
    let (folder, client) = folder();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o1777)).unwrap();
    assert!(run_once(&client, "db.backup", "v1"));
    let mut keys = store_keys(&folder, 300);
    keys.sort();
    // A file that can't be opened fails both calls.
    for key in &keys[1..] {
        fs::set_permissions(key, fs::Permissions::from_mode(0o600)).unwrap();
    }
    fs::set_permissions(&keys[0], fs::Permissions::from_mode(0o644)).unwrap();
    as_user(BOB, &folder, |client| {
        assert_eq!(client.check(None, &tslock::CheckOptions::new()).unwrap().len(), 1);
        assert_eq!(client.list("").unwrap().len(), 1);
    });
    assert_eq!(client.prune().unwrap(), 30);
}

#[test]
fn two_users_of_one_folder_both_work_and_exclude_each_other() {
    if !can_change_user() {
        return;
    }
    // In the last, root has a turn in a folder that is a service's own.
    for (mode, first) in [(0o1777, ANN), (0o777, ANN), (0o1770, ANN), (0o700, 0)] {
        let (folder, _) = folder();
        chown(&folder, (first == 0).then_some(BOB), Some(STAFF)).unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(mode)).unwrap();
        let ticks = |client: &Client, tick| {
            let options = Options::new().tick(tick);
            client.execute_with_lock("report", &options, |_| ()).unwrap().executed
        };
        as_user(first, &folder, |client| {
            assert!(ticks(client, secs(3600)));
            assert!(run_once(client, "migrate", "v1"));
            std::mem::forget(client.acquire("job", &at_most(secs(3600))).unwrap());
            std::mem::forget(client.acquire("brief", &at_most(secs(1))).unwrap());
        });
        std::thread::sleep(ms(1200));
        as_user(BOB, &folder, |client| {
            assert!(!ticks(client, secs(3600)));
            assert!(!run_once(client, "migrate", "v1") && run_once(client, "migrate", "v2"));
            assert!(ticks(client, secs(1)));
            let refusal = client.acquire("job", &Options::new()).unwrap_err();
            assert_eq!(refusal.holder(), Some(&*first.to_string()));
            assert!(client.acquire("brief", &Options::new()).unwrap().unlock().unwrap());
            assert!(client.force_unlock("job").unwrap());
            std::mem::forget(client.acquire("job", &at_most(secs(3600))).unwrap());
        });
        as_user(first, &folder, |client| {
            let refusal = client.acquire("job", &Options::new()).unwrap_err();
            assert_eq!(refusal.holder(), Some(&*BOB.to_string()));
            assert!(client.try_lock("brief", &Options::new()).unwrap().is_some());
            assert_eq!(client.history("migrate").unwrap().len(), 2);
            assert!(client.forget("migrate", None).unwrap());
        });
    }
}

#[test]
fn a_file_that_an_older_release_did_not_share_is_obeyed_and_then_replaced() {
    if !can_change_user() {
        return;
    }
    let (folder, _) = folder();
    let leave = |contents: &str, folder_mode| {
        let path = folder.path().join(JOB);
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
        chown(&path, Some(ANN), Some(ANN)).unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(folder_mode)).unwrap();
    };
    let (take, expired) = (
        |client: &Client| client.acquire("job", &Options::new()),
        VERSION_1.replace("97000", "17000"),
    );
    leave(VERSION_1, 0o1777);
    as_user(BOB, &folder, |client| assert_eq!(take(client).unwrap_err().holder(), Some("web-1:7")));
    leave(&expired, 0o1777);
    as_user(BOB, &folder, |client| {
        assert!(take(client).unwrap_err().hint().unwrap().contains("chmod"))
    });
    leave(&expired, 0o777);
    as_user(BOB, &folder, |client| assert!(take(client).unwrap().unlock().unwrap()));
}

#[test]
fn a_history_that_this_user_may_not_read_fails_the_check() {
    if !can_change_user() {
        return;
    }
    let (folder, _) = folder();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o1777)).unwrap();
    as_user(ANN, &folder, |client| assert!(run_once(client, "db.backup", "v1")));
    let check = |client: &Client| client.check(None, &tslock::CheckOptions::new());
    as_user(BOB, &folder, |client| assert_eq!(check(client).unwrap().len(), 1));
    for record in fs::read_dir(folder.path().join("records")).unwrap() {
        fs::set_permissions(record.unwrap().path(), fs::Permissions::from_mode(0o600)).unwrap();
    }
    as_user(BOB, &folder, |client| assert_eq!(check(client).unwrap_err().kind(), ErrorKind::Store));
}
