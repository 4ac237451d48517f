//! Redis's errors, as failures.

use std::fmt;

use tslock_store::api::{Failure, FailureKind, Op, Request, printable};
use tslock_store::damage::damaged;
use tslock_store::url::HostPort;

use super::resp::Value;

pub const ONE_PRIMARY: &str =
    "give the primary's address, or its sentinels' with redis+sentinel://";
pub const CLUSTER_RIGHTS: &str = "in a cluster, the user also needs +cluster|slots +asking";
pub const WAKING_RIGHTS: &str = "the user needs ~tslock:* &tslock:* +publish +subscribe";
const REPLICA_RIGHTS: &str = "with replicas, the user also needs +wait +info; where the server has \
    no WAIT, add replicas=0 to the URL, and a failover can then lose a lock";
const LOCK_RIGHTS: &str = "the user needs ~job-lock:* +set +get +del +pexpire +pttl +eval +select";
const RECORD_RIGHTS: &str = "the user needs ~tslock:* +set +get +del +eval";
const LISTING_RIGHTS: &str = "the user needs ~tslock:* +scan";
const LOGIN: &str = "write redis://:PASSWORD@host, or redis://USER:PASSWORD@host for an ACL user";

/// A cluster's word that a key is on another node. It travels as a failure's cause.
#[derive(Clone, Debug)]
pub struct Redirect {
    /// Whether only this key has gone, and not yet its slot.
    pub is_ask: bool,
    /// With no host, it is on the same one.
    pub to: HostPort,
}

impl Redirect {
    pub fn of(failure: &Failure) -> Option<Self> {
        failure.cause.as_ref()?.downcast_ref().cloned()
    }

    /// The engine tries again on a new connection, which by then is a cluster's.
    pub fn into_failure(self) -> Failure {
        Failure::new(self.to_string()).kind(FailureKind::Dropped).caused_by(self)
    }

    /// For a server that has shown in some other way that it is a cluster's.
    pub fn to_any_node() -> Failure {
        Self { is_ask: false, to: HostPort { host: String::new(), port: None } }.into_failure()
    }

    fn parse(words: &str) -> Option<Self> {
        let (host, port) = words.rsplit(' ').next()?.rsplit_once(':')?;
        let to = HostPort { host: printable(host.as_bytes()), port: Some(port.parse().ok()?) };
        Some(Self { is_ask: words.starts_with("ASK"), to })
    }
}

impl fmt::Display for Redirect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("keeps sending the request on to another node of its cluster")
    }
}

impl std::error::Error for Redirect {}

/// Whether this is a cluster's reply to `commands::cluster_test`.
pub fn shows_a_cluster(reply: &Value) -> bool {
    let codes = ["CROSSSLOT", "MOVED", "CLUSTERDOWN"];
    matches!(reply, Value::Error(words) if codes.iter().any(|code| words.starts_with(code)))
}

/// After a failover, a new connection may lead to the new primary.
pub fn replica() -> Failure {
    Failure::new("is a read-only replica").kind(FailureKind::Dropped).hint(ONE_PRIMARY)
}

/// An error that the server sends unasked, before it hangs up.
pub fn of_connection(words: &str) -> Option<Failure> {
    let refused = Failure::saying("refused the connection", first_sentence(words).as_bytes());
    if words.starts_with("ERR max number of clients") {
        Some(refused.kind(FailureKind::Full).hint("raise its maxclients"))
    } else if words.starts_with("DENIED") {
        let hint = "give it a password with requirepass, and put that in the URL";
        Some(refused.kind(FailureKind::Denied).hint(hint))
    } else {
        None
    }
}

/// The server's own words are left out, since some errors repeat the command's arguments.
pub fn of_login(words: &str) -> Failure {
    if words.contains("without any password configured") {
        Failure::new("refused the login: it has no password").hint("leave it out of the URL")
    } else {
        Failure::new("refused the login").hint(LOGIN)
    }
    .kind(FailureKind::Denied)
}

pub fn of_wait(reply: &Value) -> Failure {
    let Value::Error(words) = reply else { return Failure::dropped() };
    match of_command(words, REPLICA_RIGHTS) {
        failure if failure.kind == FailureKind::Denied => failure.hint(REPLICA_RIGHTS),
        failure => failure,
    }
}

pub fn too_few_replicas(minimum: u32) -> Failure {
    Failure::new(format!("did not get the write to {minimum} of its replicas in time"))
        .hint("check that they are up and in step, or lower replicas= in the URL")
}

pub fn of_database(words: &str, database: u32) -> Failure {
    known(words, LOCK_RIGHTS).unwrap_or_else(|| {
        Failure::saying(&format!("refused database {database}"), words.as_bytes())
    })
}

pub fn of(words: &str, request: &Request) -> Failure {
    let rights = match request.op {
        Op::List { .. } => LISTING_RIGHTS,
        Op::Notify { .. } => WAKING_RIGHTS,
        _ if request.key.kind.is_lock() => LOCK_RIGHTS,
        _ => RECORD_RIGHTS,
    };
    of_command(words, rights)
}

/// `rights` is what the command needs.
pub fn of_command(words: &str, rights: &'static str) -> Failure {
    // A proxy answers in its own words when its connection broke, perhaps after the command went
    // down it.
    known(words, rights).unwrap_or_else(|| {
        Failure::saying("failed", words.as_bytes()).kind(FailureKind::Dropped).in_doubt()
    })
}

/// An error of Redis's own, after which nothing has changed.
fn known(words: &str, rights: &'static str) -> Option<Failure> {
    let saying = |what| Failure::saying(what, first_sentence(words).as_bytes());
    let denied = || saying("refused the request").kind(FailureKind::Denied);
    let code = words.split(' ').next().unwrap_or_default();
    // Before Redis 7, an error inside a script has its code further on.
    let is = |wanted| code == wanted || words.contains(&format!(": -{wanted} "));
    let has = |phrase| words.contains(phrase);
    Some(match code {
        "MOVED" | "ASK" => Redirect::parse(words)?.into_failure(),
        "LOADING" | "BUSY" | "CLUSTERDOWN" | "TRYAGAIN" => saying("is not ready").kind(FailureKind::Busy),
        "NOAUTH" => Failure::new("wants a login").kind(FailureKind::Denied).hint(LOGIN),
        "NOPERM" => denied().hint(rights),
        _ if words.starts_with("ERR unknown command") || has("Unknown Redis command") => {
            denied().hint("tslock needs that command under its own name; for a sentinel, write redis+sentinel://")
        }
        // A script's missing right, in the words of old servers and of new ones.
        _ if has("The user executing the script can't") || has("ACL failure in script") => {
            denied().hint(rights)
        }
        _ if is("READONLY") || is("MASTERDOWN") => replica(),
        _ if is("WRONGTYPE") || has(": WRONGTYPE ") => {
            damaged("has something other than a lock or its records under this key")
        }
        _ if is("OOM") => Failure::new("is out of memory").hint("raise its maxmemory"),
        _ if is("MISCONF") || is("NOREPLICAS") => saying("refused the request"),
        _ => return None,
    })
}

/// The rest is advice, or repeats the command's arguments.
fn first_sentence(words: &str) -> &str {
    [". ", ", with args"].iter().fold(words, |kept, end| kept.split(end).next().unwrap_or(kept))
}
