//! A client's way to its store: keys, requests with their retries, side records, and what the user
//! hears of them. It knows nothing of locks or jobs.

mod batch;
mod calls;
mod envelope;
mod keys;
mod notifier;
mod retries;
mod settings;
mod side;

pub use batch::ask_all;
pub use calls::Link;
pub use notifier::{Callback, Listener, is_in_callback};
pub use retries::Retries;
pub use settings::Settings;
pub use side::{Document, Side, contended};
