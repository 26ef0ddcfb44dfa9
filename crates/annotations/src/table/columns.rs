//! The mapping from fields to columns: AVA's order, unless a header specifies another.

use csv::StringRecord;

use crate::ParseError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Video,
    Time,
    X1,
    Y1,
    X2,
    Y2,
    Action,
    Score,
    Person,
}

const FIELD_COUNT: usize = 9;

pub const CHAOTIC_WORLD_COLUMNS: usize = 13;

/// The column index of each [`Field`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Columns([Option<usize>; FIELD_COUNT]);

impl Columns {
    /// The eighth column is a score or a person, depending on the file.
    pub const AVA: Self =
        Self([Some(0), Some(1), Some(2), Some(3), Some(4), Some(5), Some(6), Some(7), Some(7)]);

    /// Maps the header `names` to columns. Unless they are in AVA's order, every field in
    /// `required` must be present.
    pub fn from_header(names: &StringRecord, required: &[Field]) -> Result<Self, ParseError> {
        let names: Vec<String> = names.iter().map(normalize_heading).collect();
        let mut columns = Self([None; FIELD_COUNT]);
        for (column, name) in names.iter().enumerate() {
            if let Some(field) = parse_field(name) {
                columns.0[field as usize].get_or_insert(column);
            }
        }
        let has_size_column =
            names.iter().any(|name| matches!(&name[..], "w" | "width" | "h" | "height"));
        if has_size_column && required.contains(&Field::X2) && columns.index_of(Field::X2).is_none()
        {
            return Err(ParseError::InvalidFormat(
                "the header has a width or height column; boxes must be x1, y1, x2, y2",
            ));
        }
        // Chaotic World's time is read from the frame number, not from the later column of seconds.
        if names.len() == CHAOTIC_WORLD_COLUMNS && columns.index_of(Field::Time) == Some(10) {
            columns.0[Field::Time as usize] = None;
        }
        if columns
            .0
            .iter()
            .zip(Self::AVA.0)
            .all(|(&index, ava_index)| index.is_none() || index == ava_index)
        {
            return Ok(Self::AVA);
        }
        match required.iter().find(|&&field| columns.index_of(field).is_none()) {
            None => Ok(columns),
            Some(field) => Err(ParseError::invalid_value(
                "column",
                &format!("{field:?}").to_lowercase(),
                "is not in the header, whose columns are not in AVA's order; add or rename it",
            )),
        }
    }

    pub fn index_of(&self, field: Field) -> Option<usize> {
        self.0[field as usize]
    }
}

/// Whether a line before the data is a header rather than a title.
pub fn is_header(cells: &StringRecord) -> bool {
    let has_known_field = cells.iter().any(|cell| parse_field(&normalize_heading(cell)).is_some());
    has_known_field && cells.iter().filter(|cell| !cell.is_empty()).count() > 1
}

/// Whether a header has a column for `field`.
pub fn has_field(names: &StringRecord, field: Field) -> bool {
    names.iter().any(|name| parse_field(&normalize_heading(name)) == Some(field))
}

/// Converts a heading to lower case and removes everything but letters and digits.
pub fn normalize_heading(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn parse_field(name: &str) -> Option<Field> {
    Some(match name {
        "video" | "videoid" | "videoname" | "vid" => Field::Video,
        "time"
        | "times"
        | "timestamp"
        | "middleframetimestamp"
        | "second"
        | "seconds"
        | "sec"
        | "frame" => Field::Time,
        "x1" | "xmin" | "left" => Field::X1,
        "y1" | "ymin" | "top" => Field::Y1,
        "x2" | "xmax" | "right" => Field::X2,
        "y2" | "ymax" | "bottom" => Field::Y2,
        "action" | "actionid" | "label" | "labelid" | "class" | "classid" => Field::Action,
        "score" | "confidence" | "conf" | "probability" | "prob" => Field::Score,
        "person" | "personid" | "trackid" | "entityid" => Field::Person,
        _ => return None,
    })
}
