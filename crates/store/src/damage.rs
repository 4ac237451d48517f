//! What a key-value store says of an item that tslock can't have written.

use std::sync::Arc;

use crate::api::{Failure, FailureKind, LARGEST_SIDE_RECORD};

pub fn damaged(message: &str) -> Failure {
    Failure::new(message)
        .kind(FailureKind::Damaged)
        .hint("force_unlock removes a damaged lock, and forget a job's damaged records")
}

pub fn oversized() -> Failure {
    damaged("has a value under this key that is too large to be a lock or a record")
}

pub fn side_record(bytes: &[u8]) -> Result<Arc<str>, Failure> {
    match str::from_utf8(bytes) {
        Ok(text) if text.len() <= LARGEST_SIDE_RECORD => Ok(text.into()),
        Ok(_) => Err(oversized()),
        Err(_) => Err(damaged("has a record under this key that is not text")),
    }
}
