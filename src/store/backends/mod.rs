//! Each store's protocol.

#[cfg(any(test, feature = "memcached", feature = "couchbase"))]
pub mod cas;
#[cfg(feature = "couchbase")]
pub mod couchbase;
#[cfg(any(
    test,
    feature = "memcached",
    feature = "couchbase",
    feature = "redis",
    feature = "mysql",
    feature = "etcd",
    feature = "kubernetes"
))]
mod damage;
#[cfg(feature = "etcd")]
pub mod etcd;
pub mod file;
#[cfg(feature = "kubernetes")]
pub mod kubernetes;
#[cfg(feature = "memcached")]
pub mod memcached;
pub mod memory;
#[cfg(feature = "mysql")]
pub mod mysql;
#[cfg(all(test, feature = "memcached", feature = "redis"))]
mod nonblocking_tests;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "redis")]
pub mod redis;
#[cfg(any(feature = "mysql", feature = "etcd", feature = "kubernetes"))]
mod sequential;
