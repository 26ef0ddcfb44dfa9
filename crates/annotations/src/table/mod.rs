//! Tolerant csv parsing: separator detection, title lines, headers and decimal commas.

mod columns;
mod number;
mod records;
mod rows;

pub use columns::normalize_heading;
pub use number::{parse_number, parse_u32};
pub use records::{FirstRowCriteria, Records, split_line};
pub use rows::{BoxRows, KeyframeRows};
