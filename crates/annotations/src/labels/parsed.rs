//! The output of the text label map parsers.

use crate::{Label, ParseError};

/// The labels of a text file, each with its line number.
pub struct ParsedLabels {
    pub labels: Vec<(u64, Label)>,
    /// Whether the file has explicit ids. Otherwise its names are numbered from 1.
    pub has_ids: bool,
}

/// A result whose error has a 1-based line number.
pub type ParseResult<T> = Result<T, (u64, ParseError)>;
