//! Gets each request to a connection, and its answer back by its own deadline.
//!
//! A client has a `Lane` to each server: a queue by priority, and a bounded set of connections. A
//! blocking caller borrows a connection and does its own I/O, if one is free. Every other request
//! joins the queue, from which a `Worker` keeps a connection's `Pipeline` full. A worker runs on
//! a thread, or for a moment on its caller's event loop.

mod call;
mod dispatcher;
mod event_loop;
mod lane;
mod pipeline;
mod queue;
mod spin;
#[cfg(test)]
mod tests;
mod worker;

pub use dispatcher::{Dispatcher, Io, Pending};
pub use event_loop::{do_local_io, has_local_io};
