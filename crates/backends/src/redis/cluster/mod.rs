//! Redis Cluster. Keys are as on one server, and each goes to the primary that has its slot.

mod connection;
mod discovery;
mod node;
mod quorum;
mod slots;

pub use connection::ClusterConnection;
pub use discovery::Cluster;
pub use slots::slot_of;
