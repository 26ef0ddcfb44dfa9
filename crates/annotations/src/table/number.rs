//! Number parsing.

use crate::ParseError;

/// Parses a finite number with a decimal point or a decimal comma.
pub fn parse(text: &str) -> Option<f64> {
    let parse_localized = || text.replace(',', ".").replace('\u{2212}', "-").parse().ok();
    text.parse().ok().or_else(parse_localized).filter(|value: &f64| value.is_finite())
}

/// Like [`parse`], but returns an error that names `field`.
pub fn parse_number(field: &'static str, text: &str) -> Result<f64, ParseError> {
    parse(text).ok_or_else(|| {
        let reason = match text.parse::<f64>() {
            Ok(_) => "is not a number; the program that wrote it may have overflowed",
            Err(_) => "is not a number; check for a missing value, and check the column order",
        };
        ParseError::invalid_value(field, text, reason)
    })
}

/// Parses a non-negative integer, written as `12` or `12.0`.
pub fn parse_u32(field: &'static str, text: &str) -> Result<u32, ParseError> {
    let parse_decimal = || {
        let is_u32 =
            |value: &f64| value.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(value);
        parse(text).filter(is_u32).map(|value| value as u32)
    };
    text.parse().ok().or_else(parse_decimal).ok_or_else(|| {
        ParseError::invalid_value(
            field,
            text,
            "is not a non-negative integer; check the column order",
        )
    })
}

/// Returns the `,` or `.` of a number such as `1,038`, in which it may be a thousands separator.
pub fn find_possible_thousands_separator(text: &str) -> Option<char> {
    match text.as_bytes() {
        [b'1'..=b'9', .., separator @ (b',' | b'.'), _, _, _] if text.len() <= 7 => {
            Some(char::from(*separator))
        }
        _ => None,
    }
}
