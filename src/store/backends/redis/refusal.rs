//! Redis's errors, as failures. A command that it refuses has changed nothing.

use redis::ServerError;

use crate::store::api::{Failure, FailureKind};

pub const ONE_PRIMARY: &str = "give one primary's address; Cluster and Sentinel are not supported";
const LOGIN: &str = "write redis://:PASSWORD@host, or redis://USER:PASSWORD@host for an ACL user";
const RIGHTS: &str = "the user needs ~job-lock:* +set +get +del +pexpire +pttl +eval +select";

pub fn of(what: &str, error: &ServerError) -> Failure {
    let details = error.details().unwrap_or_default();
    let words = format!("{} {details}", error.code());
    let saying = |what: &str| Failure::saying(what, words.as_bytes());
    let refused = || saying(&format!("refused {what}"));
    // Before Redis 7, an error inside a script has the code ERR, and its own further on.
    let in_script = details.starts_with("Error running script");
    let is = |code| error.code() == code || (in_script && details.contains(code));
    match error.code() {
        "MOVED" | "ASK" | "CLUSTERDOWN" => saying("is a node of a cluster").hint(ONE_PRIMARY),
        "LOADING" | "BUSY" => saying("is not ready").kind(FailureKind::Busy),
        "NOAUTH" => Failure::new("wants a login").hint(LOGIN),
        "NOPERM" => refused().hint(RIGHTS),
        // After a failover, a new connection may lead to the new primary.
        _ if is("READONLY") || is("MASTERDOWN") => {
            Failure::new("is a read-only replica").kind(FailureKind::Dropped).hint(ONE_PRIMARY)
        }
        _ if is("WRONGTYPE") => Failure::new("has something other than a lock under this key")
            .kind(FailureKind::Damaged)
            .hint("rename the lock, or remove the key with a forced unlock"),
        _ if is("OOM") => Failure::new("is out of memory").hint("raise its maxmemory"),
        _ if details.starts_with("unknown command") => {
            Failure::new("lacks a command that locks need, as a Sentinel does").hint(ONE_PRIMARY)
        }
        // A script's missing right, in the words of old servers and of new ones.
        _ if details.contains("can't run this command") || details.starts_with("ACL failure") => {
            refused().hint(RIGHTS)
        }
        _ => refused(),
    }
}

/// The server's own words are left out, since some errors repeat the command's arguments.
pub fn of_login(error: &ServerError) -> Failure {
    let details = error.details().unwrap_or_default();
    if details.starts_with("max number of clients") {
        Failure::new("has too many clients").hint("raise its maxclients")
    } else if details.contains("without any password configured") {
        Failure::new("refused the login: it has no password").hint("leave it out of the URL")
    } else {
        Failure::new("refused the login").hint(LOGIN)
    }
}
