//! The subcommands that read the store: `status`, `history`, `list` and `check`.

mod cells;
pub mod check;
pub mod history;
pub mod list;
mod prometheus;
pub mod status;
mod table;
