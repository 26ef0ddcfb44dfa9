//! Parsing of video list rows. Unlike annotation rows, they may contain no number and may be
//! space-separated.

use std::path::Path;

use super::videos::find_video_name_end;
use crate::input::Input;
use crate::table::split_line;
use crate::{FileLocation, ParseError, Result, limits, video_id};

/// Ties resolve to the later separator, because names contain commas more often than tabs.
const SEPARATORS: [char; 4] = ['|', ',', ';', '\t'];

pub struct Row {
    pub location: FileLocation,
    /// The trimmed cells, without trailing empty ones; at least one.
    pub cells: Vec<String>,
}

impl Row {
    /// Returns the cell, or `""` if `column` is out of range.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// Returns the column of the first of `names` in this header row, ignoring case and
    /// punctuation.
    pub fn find_column(&self, names: &[&str]) -> Option<usize> {
        let normalize =
            |cell: &String| cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        names.iter().find_map(|name| self.cells.iter().position(|cell| normalize(cell) == *name))
    }

    /// Iterates over the rows after this header, skipping its repeats in concatenated files.
    pub fn iter_body<'a>(&'a self, rows: &'a [Row]) -> impl Iterator<Item = &'a Row> {
        rows.iter()
            .skip_while(|row| row.location != self.location)
            .filter(|row| row.cells != self.cells)
    }

    pub fn to_column_count_error(&self, expected: &str) -> ParseError {
        ParseError::ColumnCount { found: self.cells.len(), expected: expected.to_owned() }
    }
}

pub fn read_rows(path: &Path) -> Result<Vec<Row>> {
    let text = Input::open(path)?.into_string_with_limit(limits::MAX_CLIP_LIST_BYTES)?;
    // Some of HMDB51's videos start with "#", so a comment needs the space.
    let is_blank = |line: &str| {
        line.starts_with("# ") || line.chars().all(|c| c.is_whitespace() || "#,;|\"".contains(c))
    };
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !is_blank(video_id::trim(line)));
    if let Some((line, _)) = lines.clone().find(|(_, line)| line.len() > limits::MAX_LINE_BYTES) {
        return Err(ParseError::LineTooLong.at(path, FileLocation::Line(line)));
    }
    let sample: Vec<_> =
        lines.clone().take(2 * limits::MAX_TITLE_LINES).map(|(_, line)| line).collect();
    let separator = detect_separator(&sample);
    let rows = lines.map(|(line, text)| Row {
        location: FileLocation::Line(line),
        cells: split_cells(text, separator),
    });
    Ok(rows.filter(|row| !row.cells.is_empty()).collect())
}

/// Returns the separator that at least half of `lines` use, or `None` for spaces.
fn detect_separator(lines: &[&str]) -> Option<char> {
    // In `a,b.mp4 walk` the comma is part of the name.
    let has_text_after_name =
        |cell: &String| find_video_name_end(cell).is_some_and(|end| end < cell.len());
    let count_rows = |separator| {
        let rows = lines.iter().map(|line| split_cells(line, Some(separator)));
        rows.filter(|cells| cells.len() > 1 && !cells.iter().any(has_text_after_name)).count()
    };
    let counts = SEPARATORS.map(|separator| (count_rows(separator), separator));
    let (count, separator) = counts.into_iter().max_by_key(|&(count, _)| count)?;
    (count > 0 && 2 * count >= lines.len()).then_some(separator)
}

/// Returns the trimmed and unquoted cells, without trailing empty ones. `None` splits at a space.
pub fn split_cells(line: &str, separator: Option<char>) -> Vec<String> {
    let normalize_cell =
        |cell: &str| video_id::normalize(unquote(video_id::trim(cell))).into_owned();
    let mut cells: Vec<_> = match separator {
        Some(separator) if line.contains('"') && line.contains(separator) => {
            split_line(line, separator as u8).iter().map(normalize_cell).collect()
        }
        Some(separator) => line.split(separator).map(normalize_cell).collect(),
        None => split_name_and_label(video_id::trim(line)).map(normalize_cell).into(),
    };
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

/// Splits a space-separated line. Both parts may contain spaces, so the name ends at its closing
/// quote or extension, if it has one.
fn split_name_and_label(line: &str) -> [&str; 2] {
    let find_closing_quote = || Some(line.strip_prefix('"')?.find('"')? + 2);
    let end = find_closing_quote()
        .or_else(|| find_video_name_end(line))
        .or_else(|| line.rfind(char::is_whitespace));
    line.split_at(end.unwrap_or(line.len())).into()
}

fn unquote(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|remainder| remainder.strip_suffix('"')).unwrap_or(cell)
}
