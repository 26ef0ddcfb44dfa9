//! The names of splits.

use std::path::Path;

use crate::{FileLocation, ParseError, Result};

/// Each split and its accepted aliases.
pub const SPLITS: [(&str, &[&str]); 3] = [
    ("train", &["train", "training"]),
    ("val", &["val", "valid", "validate", "validation"]),
    ("test", &["test", "testing"]),
];

/// Returns the split that `alias` denotes, in any letter case.
pub fn parse_split_name(alias: &str) -> Option<&'static str> {
    let alias = alias.to_lowercase();
    SPLITS.iter().find(|(_, aliases)| aliases.contains(&alias.as_str())).map(|(name, _)| *name)
}

/// Rejects any `split_number` but 1, for annotations that have one division into splits.
pub fn check_single_split(path: &Path, split_number: u8) -> Result<()> {
    if split_number == 1 {
        return Ok(());
    }
    Err(ParseError::MissingSplit { split_number, count: 1 }.at(path, FileLocation::File))
}
