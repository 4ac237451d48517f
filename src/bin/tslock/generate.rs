//! Completion scripts and man pages, which are made from the same text as `--help`.

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use tslock::binding::quoted;

use crate::arguments::Arguments;
use crate::error::{CommandError, FAILED};
use crate::stdout;

pub fn completions(shell: clap_complete::Shell) -> Result<u8, CommandError> {
    // The generator panics on a failed write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "tslock", &mut script);
    stdout::answer(String::from_utf8_lossy(&script).trim_end())?;
    Ok(0)
}

pub fn man_pages(folder: &Path) -> Result<u8, CommandError> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder))
        .map_err(|error| {
            let folder = quoted(&folder.to_string_lossy());
            CommandError::new(FAILED, format!("can't write the man pages in {folder}: {error}"))
        })?;
    Ok(0)
}
