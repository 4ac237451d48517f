//! The processes of `tslock run`.
//!
//! ```text
//! tslock               holds the lock, and passes signals on
//! └─ lock-supervisor   adopts the command's orphans, and kills everything below it if tslock dies,
//!    │                 or if it is still stopped when its lock runs out
//!    └─ the command    in tslock's process group
//! ```

mod child;
mod deadline;
mod signals;
mod supervisor;
mod system;
mod tree;

pub use child::Child;
pub use signals::Signals;
pub use supervisor::Supervisor;
