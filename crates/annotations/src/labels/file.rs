//! Label map files, and the assignment of ids to names that have none.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::parsed::ParsedLabels;
use super::{lines, pbtxt};
use crate::input::Input;
use crate::table::normalize_heading;
use crate::{FileLocation, LabelMap, ParseError, Result, pickle};

/// Names that 0-based lists use for a background class, which no annotation references.
const BACKGROUND_NAMES: [&str; 2] = ["background", "ignore"];

/// A parsed label map file, before the ids of plain names are resolved against annotations.
#[derive(Clone, Debug)]
pub struct LabelFile {
    path: PathBuf,
    labels: LabelMap,
    /// Each name's line number, if the file has no ids.
    name_lines: Option<Vec<u32>>,
}

impl LabelFile {
    /// Reads any format that [`read_label_map`](crate::read_label_map) supports.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let input = Input::open(path)?;
        if input.is_pickle {
            let labels = LabelMap::new(pickle::read_labels(input)?);
            let labels =
                labels.map_err(|error| ParseError::from(error).at(path, FileLocation::File))?;
            return Ok(Self { path: path.to_owned(), labels, name_lines: None });
        }
        let text = input.into_string()?;
        let parsed = if pbtxt::is_pbtxt(&text) {
            pbtxt::parse(&text).map(|labels| ParsedLabels { labels, has_ids: true })
        } else {
            lines::parse(&text)
        };
        let ParsedLabels { labels: parsed_labels, has_ids } =
            parsed.map_err(|(line, error)| error.at(path, FileLocation::Line(line)))?;
        let labels = LabelMap::new(parsed_labels.iter().map(|(_, label)| label.clone()).collect());
        let labels = labels.map_err(|error| {
            let duplicate = parsed_labels
                .iter()
                .rfind(|(_, label)| error == sfmvit_core::LabelMapError::DuplicateId(label.id));
            ParseError::from(error).at(
                path,
                duplicate.map_or(FileLocation::File, |(line, _)| FileLocation::Line(*line)),
            )
        })?;
        let name_lines =
            (!has_ids).then(|| parsed_labels.iter().map(|(line, _)| *line as u32).collect());
        Ok(Self { path: path.to_owned(), labels, name_lines })
    }

    /// The label map with the file's explicit ids or, if it has none, with ids from 1.
    pub fn labels(&self) -> &LabelMap {
        &self.labels
    }

    /// Whether the file has explicit ids.
    pub fn has_ids(&self) -> bool {
        self.name_lines.is_none()
    }

    /// Returns the label map whose numbering is consistent with the annotations' `used_ids`.
    ///
    /// Plain names are numbered from 0 if `used_ids` contains 0 but not the last name's line
    /// number. Empty and comment lines consume an id if only that numbering contains every used id.
    ///
    /// # Errors
    ///
    /// Returns an error if the mapping from `used_ids` to names is ambiguous.
    pub fn resolve_ids(&self, used_ids: &BTreeSet<u32>) -> Result<LabelMap> {
        let Some(name_lines) = &self.name_lines else { return Ok(self.labels.clone()) };
        let name_count = self.labels.len() as u32;
        let last_line = name_lines.last().copied().unwrap_or(name_count);
        let offset = u32::from(used_ids.contains(&0) && !used_ids.contains(&last_line));
        let by_position = self.renumber((1..=name_count).map(|position| position - offset))?;
        let by_line = self.renumber(name_lines.iter().map(|line| line - offset))?;
        let contains_all = |labels: &LabelMap| used_ids.iter().all(|&id| labels.contains(id));

        let has_same_names = used_ids.iter().all(|&id| by_position.name(id) == by_line.name(id));
        let labels = match (contains_all(&by_position), contains_all(&by_line)) {
            _ if has_same_names => by_position,
            (true, false) => by_position,
            (false, true) => by_line,
            _ => {
                let skipped_line =
                    (1..).zip(name_lines).find(|&(position, &line)| position != line);
                let line = skipped_line.map_or(1, |(position, _)| position);
                let error = ParseError::InvalidFormat(
                    "this line has no name, so the following ids could be line numbers or name \
                     indices; remove it, or write each line as `id: name`",
                );
                return Err(error.at(&self.path, FileLocation::Line(line.into())));
            }
        };
        let uses_last_id = labels.iter().last().is_some_and(|last| used_ids.contains(&last.id));
        if offset == 0 && !uses_last_id && self.starts_with_placeholder() {
            let error = ParseError::InvalidFormat(
                "the first name could be id 1, or a header or background class before id 1; \
                 remove it, or write each line as `id: name`",
            );
            return Err(error.at(&self.path, FileLocation::Line(name_lines[0].into())));
        }
        Ok(labels)
    }

    fn renumber(&self, ids: impl Iterator<Item = u32>) -> Result<LabelMap> {
        self.labels
            .with_ids(ids)
            .map_err(|error| ParseError::from(error).at(&self.path, FileLocation::File))
    }

    fn starts_with_placeholder(&self) -> bool {
        let mut names = self.labels.iter().map(|label| normalize_heading(&label.name));
        let first = names.next().unwrap_or_default();
        let mut placeholders = lines::NAME_HEADINGS.iter().chain(&BACKGROUND_NAMES);
        placeholders.any(|name| *name == first) && names.all(|name| name != first)
    }
}
