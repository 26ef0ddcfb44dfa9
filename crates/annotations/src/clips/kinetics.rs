//! Kinetics' csv: `label,youtube_id,time_start,time_end`, under a header.

use std::path::Path;

use super::listing::Entry;
use super::rows::Row;
use super::videos::VideoIndex;
use crate::table::parse_number;
use crate::{ParseError, Result, limits, video_id};

const COLUMNS: [&str; 4] = ["label", "youtubeid", "timestart", "timeend"];

pub fn find_header(rows: &[Row]) -> Option<&Row> {
    rows.iter().take(limits::MAX_TITLE_LINES).find(|row| row.find_column(&["youtubeid"]).is_some())
}

pub fn has_labels(header: &Row) -> bool {
    header.find_column(&["label"]).is_some()
}

pub fn read_entries(
    root: &Path,
    list_path: &Path,
    header: &Row,
    rows: &[Row],
) -> Result<Vec<Entry>> {
    let [Some(label), Some(id), Some(start), Some(end)] =
        COLUMNS.map(|name| header.find_column(&[name]))
    else {
        let error = ParseError::InvalidFormat(
            "a Kinetics list needs the columns label, youtube_id, time_start and time_end",
        );
        return Err(error.at(list_path, header.location));
    };
    let parse_entry = |row: &Row| {
        if row.cells.len() > header.cells.len() {
            return Err(row.to_column_count_error(
                "the header has fewer; quote a label that contains a comma",
            ));
        }
        if row.cell(label).is_empty() {
            return Err(ParseError::InvalidFormat("the label is empty; add it, or remove the row"));
        }
        let seconds = parse_number("start", row.cell(start))?..parse_number("end", row.cell(end))?;
        if seconds.start < 0.0 || seconds.is_empty() || seconds.end > limits::MAX_TIME {
            let span = format!("{} to {}", row.cell(start), row.cell(end));
            return Err(ParseError::invalid_value(
                "span",
                &span,
                "is not a valid time range; expected 0 <= time_start < time_end, in seconds",
            ));
        }
        Ok(Entry {
            location: row.location,
            name: video_id::from_cell(row.cell(id))?.into_owned(),
            class: row.cell(label).to_owned(),
            path: None,
            seconds: Some(seconds),
        })
    };
    let entries = header
        .iter_body(rows)
        .map(|row| parse_entry(row).map_err(|error| error.at(list_path, row.location)));
    let mut entries: Vec<_> = entries.collect::<Result<_>>()?;

    let names =
        entries.iter().flat_map(|entry| generate_trimmed_names(entry).chain([entry.name.clone()]));
    let videos = VideoIndex::new(root, names)?;
    for entry in &mut entries {
        let trimmed =
            generate_trimmed_names(entry).find_map(|name| videos.find(&name, &entry.class));
        let untrimmed = videos.find(&entry.name, &entry.class).filter(|_| trimmed.is_none());
        entry.seconds.take_if(|_| untrimmed.is_none());
        entry.path = trimmed.or(untrimmed);
    }
    Ok(entries)
}

/// Generates the file stems that downloaders use for the trimmed clip.
fn generate_trimmed_names(entry: &Entry) -> impl Iterator<Item = String> {
    entry.seconds.iter().flat_map(|span| {
        let (id, start, end) = (&entry.name, span.start, span.end);
        [format!("{id}_{start:06}_{end:06}"), format!("{id}_{start}_{end}")]
    })
}
