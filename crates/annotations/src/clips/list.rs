//! Plain lists of path and label.

use std::path::{Path, PathBuf};

use sfmvit_files::VIDEO_EXTENSIONS;

use super::listing::Entry;
use super::rows::Row;
use super::videos::{find_video_name_end, strip_video_extension};
use crate::{ParseError, Result, limits, video_id};

/// Headings, in order of preference.
const PATH_HEADINGS: [&str; 12] = [
    "path",
    "videopath",
    "filepath",
    "clippath",
    "filename",
    "file",
    "video",
    "videoname",
    "clip",
    "clipname",
    "videoid",
    "name",
];
const LABEL_HEADINGS: [&str; 9] =
    ["label", "labels", "class", "classname", "classid", "action", "category", "tag", "target"];

pub fn read_entries(
    root: &Path,
    list_path: &Path,
    split: &str,
    rows: &[Row],
) -> Result<Vec<Entry>> {
    let search_paths = SearchPaths::new(root, list_path, split);
    let leading_rows = &rows[..rows.len().min(limits::MAX_TITLE_LINES)];
    let header = leading_rows.iter().find_map(|row| {
        Some((row, [row.find_column(&PATH_HEADINGS)?, row.find_column(&LABEL_HEADINGS)?]))
    });
    let (body, columns): (Vec<_>, _) = match header {
        Some((header, columns)) => (header.iter_body(rows).collect(), columns),
        None => {
            let body = skip_titles(rows, &search_paths);
            let is_label_first =
                body.first().is_some_and(|row| strip_video_extension(row.cell(1)).is_some());
            (body.iter().collect(), if is_label_first { [1, 0] } else { [0, 1] })
        }
    };
    let column_count = header.map_or(2, |(header, _)| header.cells.len());

    let parse_entry = |row: &Row| {
        let [name, class] = columns.map(|column| row.cell(column));
        if row.cells.len() > column_count || name.is_empty() || class.is_empty() {
            return Err(row.to_column_count_error(
                "a path and a label are required; quote a cell that contains the separator, and \
                 put further columns under a header that names `path` and `label`",
            ));
        }
        if class.contains(' ') && class.split_whitespace().all(|word| word.parse::<u32>().is_ok()) {
            return Err(ParseError::invalid_value(
                "label",
                class,
                "contains several numbers; a video must have exactly one class",
            ));
        }
        let path = search_paths.find(name, class);
        if path.is_none() && name.trim_end_matches(':').eq_ignore_ascii_case("total") {
            return Err(ParseError::invalid_value(
                "video",
                name,
                "appears to be a summary row; remove it",
            ));
        }
        Ok(Entry {
            location: row.location,
            path,
            name: video_id::validate(name)?.into_owned(),
            class: class.to_owned(),
            seconds: None,
        })
    };
    body.into_iter()
        .map(|row| parse_entry(row).map_err(|error| error.at(list_path, row.location)))
        .collect()
}

/// Skips the title rows before the first row that clearly names a video, if at least half of the
/// leading rows do.
fn skip_titles<'a>(rows: &'a [Row], search_paths: &SearchPaths) -> &'a [Row] {
    let has_video_name = |row: &Row| {
        row.cells.iter().any(|cell| find_video_name_end(cell).is_some())
            || search_paths.find(row.cell(0), row.cell(1)).is_some()
    };
    let leading_rows: Vec<_> =
        rows.iter().take(limits::MAX_TITLE_LINES).map(has_video_name).collect();
    let title_count = leading_rows.iter().take_while(|&&is_video| !is_video).count();
    // A row whose label occurs in later rows is a missing video, not a title.
    let is_row = |row: &Row| rows[title_count..].iter().any(|other| other.cell(1) == row.cell(1));
    let title_count = rows[..title_count].iter().position(is_row).unwrap_or(title_count);
    let video_count = leading_rows.iter().filter(|&&is_video| is_video).count();
    if 2 * video_count >= leading_rows.len() { &rows[title_count..] } else { rows }
}

/// The directories against which a list's relative paths are resolved, in order of preference.
struct SearchPaths(Vec<PathBuf>);

impl SearchPaths {
    fn new(root: &Path, list_path: &Path, split: &str) -> Self {
        let mut directories = vec![root.join(split), root.to_owned()];
        directories
            .extend(list_path.parent().filter(|&directory| directory != root).map(Path::to_owned));
        for videos in ["videos", "frames", "rawframes"].map(|name| root.join(name)) {
            directories.extend([videos.join(split), videos]);
        }
        directories.retain(|directory| directory.is_dir());
        Self(directories)
    }

    fn find(&self, name: &str, class: &str) -> Option<PathBuf> {
        let name = name.replace('\\', "/");
        // MMAction2's lists have a frame count between a frame directory's path and its label.
        let find_without_frame_count = || {
            let (directory, frame_count) = name.rsplit_once(' ')?;
            frame_count.parse::<u32>().ok()?;
            self.find_existing(directory, class).filter(|path| path.is_dir())
        };
        let find_with_extension = || {
            let mut extensions =
                VIDEO_EXTENSIONS.iter().filter(|_| strip_video_extension(&name).is_none());
            extensions
                .find_map(|extension| self.find_existing(&format!("{name}.{extension}"), class))
        };
        self.find_existing(&name, class)
            .or_else(find_without_frame_count)
            .or_else(find_with_extension)
    }

    fn find_existing(&self, name: &str, class: &str) -> Option<PathBuf> {
        let unicode_forms = [name.to_owned(), video_id::to_nfd(name)];
        let directories = self.0.iter().flat_map(|base| [base.clone(), base.join(class)]);
        let mut paths = directories
            .flat_map(|directory| unicode_forms.each_ref().map(|name| directory.join(name)));
        paths.find(|path| path.exists())
    }
}
