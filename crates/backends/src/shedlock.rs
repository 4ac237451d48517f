//! What the stores that share ShedLock's table or collection have in common.

/// For how many days a lock's row must have been free before it may be deleted.
///
/// ShedLock never inserts a row that it has once seen, so deleting one stops that job until the JVM
/// restarts. Nothing in a row says who has seen it, but one whose job still runs is taken again.
pub fn days_before_pruning(namespace: &str) -> u32 {
    if namespace == "default" { 35 } else { 0 }
}
