//! `tslock._native`: the core's calls, as the Python package in `python/tslock` needs them.
//!
//! Nothing here holds a Python object or runs a user's code, and the core's threads never enter
//! the interpreter: they leave letters in a [`mailbox`], which Python empties. So the GIL can't
//! hold up a renewal, and no thread can be caught inside an interpreter that is finalizing.

mod call;
mod client;
mod errors;
mod input;
mod lock;
mod mailbox;
mod notices;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        call::Call,
        client::{Client, connect},
        input::{check_name, check_options},
        lock::{Lock, Task},
        mailbox::Mailbox,
        notices::notices,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::notices::take_over_the_log();
        Ok(())
    }
}
