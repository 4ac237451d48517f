//! Those who decide a failover, and so can say that there has been none.

use std::sync::{Arc, mpsc};

use tslock_rules::Instant;
use tslock_runtime::ThreadPool;
use tslock_store::api::Failure;

const MOST_THREADS: usize = 32;

pub trait Quorum: Send + Sync {
    /// If the connection's server is still the primary, gives how many replicas could replace it.
    /// It blocks, for two seconds at most.
    fn confirm(&self, shortfall: Shortfall) -> Result<u32, Failure>;
}

/// How the replicas that lack a write are missing. One that has hung up is dead or promoted, but
/// one that is only silent may be on the other side of a partition.
#[derive(Clone, Copy, Default)]
pub struct Shortfall {
    pub has_silent_replica: bool,
    /// When a replica was found silent, if that may have begun only just before.
    pub fell_silent_at: Option<Instant>,
}

/// What could replace one connection's server.
pub struct Failover {
    pub quorum: Arc<dyn Quorum>,
    /// The replicas that the quorum knows of, even if they are down.
    pub candidates: u32,
}

pub type Verdict = mpsc::Receiver<Result<u32, Failure>>;

impl Failover {
    /// Asks in the background, since other requests share the connection's thread.
    pub fn ask(&self, shortfall: Shortfall) -> Verdict {
        let ((tell, told), quorum) = (mpsc::channel(), self.quorum.clone());
        let threads = ThreadPool::named("confirm Redis primaries", MOST_THREADS);
        // With no thread the channel just ends, and that confirms nothing.
        let _ = threads.run(move || drop(tell.send(quorum.confirm(shortfall))));
        told
    }
}
