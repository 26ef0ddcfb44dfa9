//! Normalisation and validation of video ids, and their escaping against csv formula injection.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::{ParseError, limits};

/// Trims whitespace and byte-order marks, which concatenating files can leave before an id.
pub fn trim(id: &str) -> &str {
    id.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// Trims `id` and converts it to Unicode NFC. macOS often stores file names in NFD.
pub fn normalize(id: &str) -> Cow<'_, str> {
    let id = trim(id);
    if id.is_ascii() || is_nfc(id) { id.into() } else { id.nfc().collect() }
}

/// Converts `id` to Unicode NFD, in which macOS may have stored it.
pub fn to_nfd(id: &str) -> String {
    id.nfd().collect()
}

/// Returns the normalised `id`, or an error if it is empty, too long or contains a line break.
pub fn validate(id: &str) -> Result<Cow<'_, str>, ParseError> {
    match normalize(id) {
        id if id.is_empty() => {
            Err(ParseError::InvalidFormat("the video id is empty; every row must start with one"))
        }
        id if id.contains(['\n', '\r']) => {
            Err(ParseError::invalid_value("video id", &id, "has a line break; rename the video"))
        }
        id if id.len() > limits::MAX_VIDEO_ID_BYTES => Err(ParseError::LimitExceeded {
            quantity: "the video id's length in bytes",
            limit: limits::MAX_VIDEO_ID_BYTES,
        }),
        id => Ok(id),
    }
}

/// Escapes `id` as a csv cell. A leading apostrophe makes a spreadsheet treat it as text.
pub fn to_cell(id: &str) -> Cow<'_, str> {
    let is_escaped = needs_escape(id);
    // The reader could detect any of these characters as the separator.
    if is_escaped || id.contains([',', ';', '\t', '|', '"']) {
        let prefix = if is_escaped { "'" } else { "" };
        format!("\"{prefix}{}\"", id.replace('"', "\"\"")).into()
    } else {
        id.into()
    }
}

/// Unescapes and validates the id in an unquoted csv `cell`.
pub fn from_cell(cell: &str) -> Result<Cow<'_, str>, ParseError> {
    match trim(cell) {
        "#NAME?" => Err(ParseError::invalid_value(
            "video id",
            cell,
            "is a spreadsheet's formula error for an id that starts with \"-\"; import that \
             column as text",
        )),
        cell => validate(cell.strip_prefix('\'').filter(|id| needs_escape(id)).unwrap_or(cell)),
    }
}

fn needs_escape(id: &str) -> bool {
    // Many AVA ids start with "-" and must stay unescaped for other tools to match them. Without
    // parentheses or operators, such an id cannot call a function or fetch data.
    let is_safe = |c: char| c.is_alphanumeric() || "-_. ".contains(c);
    let id = id.trim_start_matches('\'');
    id.starts_with(['=', '+', '@', '#']) || (id.starts_with('-') && !id.chars().all(is_safe))
}
