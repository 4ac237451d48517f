//! `tslock._native`: the core's calls, as the Python package in `python/tslock` needs them.
//!
//! Nothing here holds a Python object or runs a user's code, and the core's threads never enter
//! the interpreter: they leave messages in a [`mailbox`], which Python empties. So the GIL can't
//! hold up a renewal, and no thread can be caught inside an interpreter that is finalizing.

mod call;
mod client;
mod errors;
mod input;
mod lock;
mod logging;
mod mailbox;
mod output;
mod task;
mod testing;

use pyo3::exceptions::PyImportError;
use pyo3::ffi;
use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // First, since pyo3 keeps each class for the whole process once it has made it.
    refuse_subinterpreter(module.py())?;
    logging::forward_to_python();
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("OPTIONS", input::option_names())?;
    module.add_class::<call::Call>()?;
    module.add_class::<client::Client>()?;
    module.add_class::<lock::Lock>()?;
    module.add_class::<task::Task>()?;
    module.add_class::<task::Backlog>()?;
    module.add_class::<testing::TestStore>()?;
    module.add_class::<mailbox::Mailbox>()?;
    module.add_function(wrap_pyfunction!(client::connect, module)?)?;
    module.add_function(wrap_pyfunction!(input::check_name, module)?)?;
    module.add_function(wrap_pyfunction!(input::check_options, module)?)?;
    module.add_function(wrap_pyfunction!(input::millis, module)?)?;
    module.add_function(wrap_pyfunction!(input::text, module)?)?;
    module.add_function(wrap_pyfunction!(input::texts, module)?)?;
    module.add_function(wrap_pyfunction!(generation, module)?)
}

/// Changes at every `fork`, even one made from C, of which Python's own hooks hear nothing.
#[pyfunction]
fn generation() -> u32 {
    tslock::binding::generation()
}

/// pyo3 does not support them, and Python aborts if one ends while a callback's thread runs.
fn refuse_subinterpreter(_attached: Python<'_>) -> PyResult<()> {
    // SAFETY: this thread is attached, so it has an interpreter.
    match unsafe { ffi::PyInterpreterState_GetID(ffi::PyInterpreterState_Get()) } {
        0 => Ok(()),
        _ => Err(PyImportError::new_err(
            "tslock works only in Python's main interpreter, and this is a sub-interpreter\n  \
             hint: give mod_wsgi `WSGIApplicationGroup %{GLOBAL}`, or uWSGI `--single-interpreter`",
        )),
    }
}
