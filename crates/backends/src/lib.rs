//! Each store's protocol, in a folder of its own, and which of them a URL names.

#[cfg(feature = "dynamodb")]
pub mod dynamodb;
#[cfg(feature = "etcd")]
pub mod etcd;
pub mod file;
#[cfg(feature = "kubernetes")]
pub mod kubernetes;
#[cfg(feature = "memcached")]
pub mod memcached;
pub mod memory;
#[cfg(feature = "mongodb")]
pub mod mongodb;
#[cfg(feature = "mysql")]
pub mod mysql;
#[cfg(all(test, feature = "memcached", feature = "redis"))]
mod nonblocking_tests;
pub mod open;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "redis")]
pub mod redis;
#[cfg(any(feature = "mongodb", feature = "mysql", feature = "postgres"))]
mod shedlock;

#[cfg(feature = "couchbase")]
use tslock_couchbase as couchbase;
