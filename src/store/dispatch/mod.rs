//! Gets each request to a connection, and its answer back by its own deadline.
//!
//! A client has a `Lane` to each server: a queue by priority, and a bounded set of connections. A
//! blocking caller borrows a connection and does its own I/O, if one is free. Every other request
//! joins the queue, from which a `Worker` keeps a connection's `Pipeline` full.

mod call;
mod dispatcher;
mod lane;
mod pipeline;
mod queue;
mod worker;

pub use dispatcher::{Dispatcher, Io, Pending};
