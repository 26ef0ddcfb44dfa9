//! Detection of the files that hold a dataset's time spans.

use std::path::{Path, PathBuf};

use sfmvit_files::has_extension;

use super::csv::has_span_rows;
use crate::dataset::{has_box_tables, has_published_layout};
use crate::exports::{ExportFile, ExportFormat};
use crate::input::{file_name, list_directory};
use crate::split_name::parse_split_name;
use crate::{ClipDataset, FileLocation, ParseError, Result};

pub enum SpanSource {
    /// Each csv file, with its split.
    Csv(Vec<(&'static str, PathBuf)>),
    Timeline(Vec<ExportFile>),
}

impl SpanSource {
    pub fn find(root: &Path) -> Option<Self> {
        let mut tables = list_directory(root).ok()?;
        tables.extend(list_directory(&root.join("annotations")).unwrap_or_default());
        tables.retain(|path| {
            ["csv", "tsv"].iter().any(|extension| has_extension(path, extension)) && path.is_file()
        });
        let to_split_file = |path: &PathBuf| {
            Some((parse_split_name(&path.file_stem()?.to_string_lossy())?, path.clone()))
        };
        let mut files = Vec::from_iter(tables.iter().filter_map(to_split_file));
        let named_path =
            tables.iter().find(|path| file_name(path).eq_ignore_ascii_case("spans.csv"));
        if files.iter().any(|(_, path)| has_span_rows(path)) {
            if files.iter().all(|(split, _)| *split != "train") {
                files.extend(named_path.map(|path| ("train", path.clone())));
            }
            return (!has_published_layout(root)).then_some(Self::Csv(files));
        }
        // Spans beside a table of boxes or a classification dataset do not change its meaning.
        if has_box_tables(root) || ClipDataset::is_dataset(root) {
            return None;
        }
        let find_only_table = || {
            let mut candidates = tables.iter().filter(|path| has_span_rows(path));
            candidates.next().filter(|_| candidates.next().is_none())
        };
        if let Some(path) = named_path.or_else(find_only_table) {
            return Some(Self::Csv(vec![("train", path.clone())]));
        }
        let exports = ExportFormat::Timeline.find_files(root);
        let is_timeline =
            !exports.is_empty() && ExportFormat::Rectangles.find_files(root).is_empty();
        is_timeline.then_some(Self::Timeline(exports))
    }
}

/// Rejects a `root` that has more than one of a span table, a CVAT export and a Label Studio export.
pub fn check_single_source(root: &Path) -> Result<()> {
    let find_export = |format: ExportFormat| Some(format.find_files(root).pop()?.path);
    let table = match SpanSource::find(root) {
        Some(SpanSource::Csv(mut files)) => files.pop().map(|(_, path)| path),
        _ => None,
    };
    let label_studio =
        find_export(ExportFormat::Rectangles).or_else(|| find_export(ExportFormat::Timeline));
    let mut paths = [table, find_export(ExportFormat::Cvat), label_studio].into_iter().flatten();
    if let (Some(first), Some(second)) = (paths.next(), paths.next()) {
        let error = ParseError::AmbiguousAnnotations(Box::new([first, second]));
        return Err(error.at(root, FileLocation::File));
    }
    Ok(())
}
