//! A call's options. Each is declared once, in `table`, and every surface reads them from there.

mod check;
mod table;
mod value;

pub use table::{OPTIONS, OptionSpec, Options};
pub use value::{FOREVER, OnLost, OptionKind, OptionValue};
