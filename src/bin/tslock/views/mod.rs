//! The subcommands that read the store: `describe`, `status`, `history`, `list` and `check`.

pub mod cells;
pub mod check;
pub mod describe;
pub mod history;
pub mod list;
pub mod prometheus;
pub mod status;
mod table;
