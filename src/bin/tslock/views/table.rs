//! Aligned columns, in colour at a terminal.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::Style;
use tabwriter::TabWriter;

use crate::error::CommandError;
use crate::stdout::answer;
use crate::text::printable;

/// Text that is safe to show, with its colours.
#[derive(Default)]
pub struct Cell(String);

impl Cell {
    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::styled(text, Style::new())
    }

    pub fn styled(text: impl AsRef<str>, style: Style) -> Self {
        Self(format!("{style}{}{style:#}", printable(text.as_ref())))
    }

    /// A dash if there is none, so that every row has every column.
    pub fn or_dash(cell: Option<Self>) -> Self {
        cell.unwrap_or_else(|| Self::styled("-", Style::new().dimmed()))
    }
}

impl FromIterator<Cell> for Cell {
    fn from_iter<I: IntoIterator<Item = Cell>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

pub fn answer_in_table<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [Cell; N]>,
) -> Result<(), CommandError> {
    answer_in_colour(&table(headings, rows))
}

pub fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [Cell; N]>) -> String {
    let headings = headings.map(|heading| Cell::styled(heading, Style::new().bold()));
    columns([headings].into_iter().chain(rows))
}

pub fn columns<const N: usize>(rows: impl Iterator<Item = [Cell; N]>) -> String {
    let lines: Vec<_> = rows.map(|row| row.map(|cell| cell.0).join("\t")).collect();
    aligned(&lines.join("\n")).expect("memory takes any write")
}

/// The colours go only to a terminal.
pub fn answer_in_colour(text: &str) -> Result<(), CommandError> {
    match AutoStream::choice(&io::stdout()) {
        ColorChoice::Never => answer(anstream::adapter::strip_str(text)),
        _ => answer(text),
    }
}

fn aligned(tabbed: &str) -> io::Result<String> {
    let mut table = Vec::new();
    let mut writer = TabWriter::new(&mut table).ansi(true);
    writer.write_all(tabbed.as_bytes())?;
    writer.flush()?;
    Ok(String::from_utf8_lossy(&table).into_owned())
}
