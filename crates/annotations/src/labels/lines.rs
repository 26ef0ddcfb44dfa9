//! Label maps with one action per line: `12: stand`, a table row, or only `stand`.

use super::parsed::{ParseResult, ParsedLabels};
use crate::table::{normalize_heading, parse_number, parse_u32, split_line};
use crate::{Label, ParseError, video_id};

/// In order of precedence: in `1,0;walk` the comma is a decimal separator.
const SEPARATORS: [char; 4] = ['\t', ';', ':', ','];
const COLUMN_SEPARATORS: [char; 3] = ['\t', ';', ','];

/// Headings, in order of preference.
const ID_HEADINGS: [&str; 7] =
    ["id", "labelid", "actionid", "classid", "categoryid", "index", "idx"];
pub const NAME_HEADINGS: [&str; 12] = [
    "name",
    "labelname",
    "actionname",
    "classname",
    "names",
    "label",
    "labels",
    "action",
    "actions",
    "class",
    "classes",
    "category",
];

/// A 1-based line number and the trimmed text.
type Line<'a> = (u64, &'a str);

const NOT_A_LABEL_MAP: ParseError = ParseError::InvalidFormat(
    "this is not a label map; expected `item { name id }` blocks, `id: name` lines or one name \
     per line",
);
const MISSING_ID: ParseError = ParseError::InvalidFormat(
    "some lines have an id and this one has none; write every line as `id: name`",
);
const AMBIGUOUS_COLUMNS: ParseError = ParseError::InvalidFormat(
    "the name column is ambiguous; quote a name that contains the separator, or add a header that \
     names every column, such as `id,name,note`",
);

pub fn parse(text: &str) -> ParseResult<ParsedLabels> {
    // Spreadsheets pad rows with separators.
    let trimmed = text.lines().map(|line| line.trim_end_matches([',', ';', '\t', ' ']));
    let is_content = |text: &str| !text.is_empty() && !text.starts_with('#');
    let lines: Vec<Line> =
        (1..).zip(trimmed).filter(|(_, text)| is_content(video_id::trim(text))).collect();
    if let Some(labels) = parse_table(&lines)? {
        return Ok(labels);
    }
    let lines: Vec<Line> = lines.iter().map(|&(line, text)| (line, video_id::trim(text))).collect();
    if let Some((line, _)) = lines.iter().find(|(_, text)| is_other_format(text)) {
        return Err((*line, NOT_A_LABEL_MAP));
    }

    // A name may start with a number ("3 point shot"), so a space is a separator only if every line
    // starts with one.
    let is_space_separated = lines.iter().all(|(_, text)| split_id(text, &[' ']).is_some());
    let split_line_id = |text| {
        split_id(text, &SEPARATORS)
            .or_else(|| split_id(text, &[' ']).filter(|_| is_space_separated))
    };
    let Some(first_id_index) = lines.iter().position(|(_, text)| split_line_id(text).is_some())
    else {
        let to_label = |(id, &(line, name))| (line, Label { id, name: unquote(name) });
        return Ok(ParsedLabels {
            labels: (1..).zip(&lines).map(to_label).collect(),
            has_ids: false,
        });
    };
    let (title, body) = lines.split_at(first_id_index);
    let is_label =
        |text: &str| title.len() > body.len() || text.starts_with(|c: char| c.is_ascii_digit());
    if let Some((line, _)) = title.iter().find(|(_, text)| is_label(text)) {
        return Err((*line, MISSING_ID));
    }

    let (mut labels, mut first_cell_count) = (Vec::new(), None);
    for &(line, text) in body {
        let (id, separator, remainder) = split_line_id(text).ok_or((line, MISSING_ID))?;
        let cells = if COLUMN_SEPARATORS.contains(&separator) {
            split_cells(remainder, separator)
        } else {
            vec![unquote(remainder)]
        };
        // Without a header, a separator delimits columns only if every row has the same cell count.
        // In `1,sit, then stand`, the space suggests that the second comma is part of the name.
        let is_ragged = *first_cell_count.get_or_insert(cells.len()) != cells.len();
        let has_comma_in_name = cells.len() > 1
            && !remainder.starts_with(' ')
            && remainder.contains(&format!("{}, ", cells[0]));
        if is_ragged
            || has_comma_in_name
            || cells[0].is_empty()
            || cells.len() > 1 && parse_number("", &cells[0]).is_ok()
        {
            return Err((line, AMBIGUOUS_COLUMNS));
        }
        labels.push((line, Label { id, name: cells[0].clone() }));
    }
    Ok(ParsedLabels { labels, has_ids: true })
}

/// Parses the rows under a header that has a name column, if there is such a header.
fn parse_table(lines: &[Line]) -> ParseResult<Option<ParsedLabels>> {
    let preamble = lines.iter().take_while(|(_, text)| split_id(text, &SEPARATORS).is_none());
    let header = preamble.enumerate().find_map(|(index, (_, text))| {
        COLUMN_SEPARATORS.into_iter().find_map(|separator| {
            let headings: Vec<_> = text.split(separator).map(normalize_heading).collect();
            // After the first line, a name such as "label, then pack" must not be detected as a
            // header.
            let is_header = headings.len() > 1
                && find_column(&headings, &NAME_HEADINGS).is_some()
                && (index == 0 || find_column(&headings, &ID_HEADINGS).is_some());
            is_header.then_some((index, separator, headings))
        })
    });
    let Some((header_index, separator, headings)) = header else { return Ok(None) };
    let (header_line, header_text) = lines[header_index];
    let body = lines[header_index..].iter().filter(|(_, text)| *text != header_text);
    let rows: Vec<_> = body.map(|&(line, text)| (line, split_cells(text, separator))).collect();
    if rows.is_empty() {
        return Ok(Some(ParsedLabels { labels: Vec::new(), has_ids: true }));
    }
    let has_numbers = |&column: &usize| {
        rows.iter()
            .all(|(_, cells)| cells.get(column).is_some_and(|cell| parse_number("", cell).is_ok()))
    };
    // A column named `label` or `class` may contain either names or ids.
    let label_columns = NAME_HEADINGS.iter().filter_map(|name| find_column(&headings, &[name]));
    let Some(name_column) = label_columns.clone().find(|column| !has_numbers(column)) else {
        return Ok(None);
    };
    let id_column =
        find_column(&headings, &ID_HEADINGS).or_else(|| label_columns.chain([0]).find(has_numbers));
    if id_column.is_none() && (0..headings.len()).any(|column| has_numbers(&column)) {
        let error = ParseError::InvalidFormat(
            "a numeric column may contain the ids; name the id column `id`",
        );
        return Err((header_line, error));
    }

    let mut labels = Vec::new();
    for (position, (line, cells)) in (1..).zip(&rows) {
        let get_cell = |column: usize| cells.get(column).map_or("", String::as_str);
        if cells.len() > headings.len() {
            return Err((*line, AMBIGUOUS_COLUMNS));
        }
        if get_cell(name_column).is_empty() {
            return Err((
                *line,
                ParseError::InvalidFormat("the name is empty; add it, or remove the row"),
            ));
        }
        let id = id_column.map_or(Ok(position), |column| parse_u32("action id", get_cell(column)));
        let id = id.map_err(|error| (*line, error))?;
        labels.push((*line, Label { id, name: get_cell(name_column).to_owned() }));
    }
    Ok(Some(ParsedLabels { labels, has_ids: id_column.is_some() }))
}

fn find_column(headings: &[String], names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| headings.iter().position(|heading| heading == name))
}

/// Splits `line` into its leading id, the separator and a non-empty remainder.
fn split_id<'a>(line: &'a str, separators: &[char]) -> Option<(u32, char, &'a str)> {
    separators.iter().find_map(|&separator| {
        let (id, remainder) = line.split_once(separator)?;
        let id = parse_u32("action id", &unquote(id)).ok()?;
        (!unquote(remainder).is_empty()).then_some((id, separator, remainder))
    })
}

/// Splits `text` into one or more cells. A separator inside parentheses, as in `watch (e.g., TV)`,
/// is part of its cell.
fn split_cells(text: &str, separator: char) -> Vec<String> {
    let text = text.trim_start_matches([' ', '\u{feff}']);
    if text.contains('"') {
        let record = split_line(text, separator as u8);
        return match record.len() {
            0 => vec![unquote(text)],
            _ => record.iter().map(unquote).collect(),
        };
    }
    let mut depth = 0;
    let is_boundary = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == separator && depth <= 0
    };
    text.split(is_boundary).map(unquote).collect()
}

fn unquote(text: &str) -> String {
    let text = video_id::trim(text);
    match text.strip_prefix('"').and_then(|remainder| remainder.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\""),
        None => text.to_owned(),
    }
}

/// Detects JSON, `name,id` lines and invalid ids, which would otherwise be accepted as plain names.
fn is_other_format(line: &str) -> bool {
    let is_number = |cell: &str| parse_number("", cell.trim()).is_ok();
    let has_numeric_cell = line.contains(SEPARATORS) && line.split(SEPARATORS).any(is_number);
    line.starts_with(['{', '}'])
        || line == "["
        || line.starts_with("[\"")
        || line.starts_with("[{")
        || has_numeric_cell && split_id(line, &SEPARATORS).is_none()
}
