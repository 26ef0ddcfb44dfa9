//! The label map of a dataset whose annotations name their actions.

use std::collections::HashMap;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use crate::{FileLocation, Label, LabelMap, ParseError, Result, read_label_map, video_id};

/// Interns action names. Names with the same [normal form](normalize_name) are one action, which
/// keeps its first spelling.
#[derive(Default)]
pub struct ActionNames {
    names: Vec<String>,
    indices: HashMap<String, usize>,
}

impl ActionNames {
    /// Returns the index of `name`, which is added if it is new.
    pub fn intern_name(&mut self, name: &str) -> usize {
        *self.indices.entry(normalize_name(name)).or_insert_with(|| {
            self.names.push(video_id::normalize(name).into());
            self.names.len() - 1
        })
    }

    /// Returns the label map, and each interned name's index in it. The map is the `labels.txt` of
    /// the dataset `root`, which may omit names, or otherwise all names in sorted order.
    pub fn resolve_labels(&self, root: &Path) -> Result<(LabelMap, Vec<Option<usize>>)> {
        let paths = ["labels.txt", "annotations/labels.txt"].map(|name| root.join(name));
        let path = paths.iter().find(|path| path.is_file());
        let labels = match &path {
            Some(path) => read_label_map(path)?,
            None => {
                let mut names = self.names.clone();
                names.sort_by_cached_key(|name| normalize_name(name));
                let labels = (1..).zip(names).map(|(id, name)| Label { id, name });
                LabelMap::new(labels.collect()).map_err(|_| {
                    ParseError::InvalidFormat("the annotations have no action; label at least one")
                        .at(root, FileLocation::File)
                })?
            }
        };
        let mut label_indices = vec![None; self.names.len()];
        for (label_index, label) in labels.iter().enumerate() {
            if let Some(&index) = self.indices.get(&normalize_name(&label.name)) {
                label_indices[index].get_or_insert(label_index);
            }
        }
        if let (Some(path), Some(name)) = (path, self.names.first())
            && label_indices.iter().all(Option::is_none)
        {
            let reason = "is not in this file, nor is any other annotated action; list the \
                          actions' names, or remove the file";
            return Err(
                ParseError::invalid_value("action", name, reason).at(path, FileLocation::File)
            );
        }
        Ok((labels, label_indices))
    }

    /// Returns a warning that names the actions whose entry in `label_indices` is `None`, if any.
    pub fn list_warnings(&self, label_indices: &[Option<usize>]) -> Vec<String> {
        let dropped = self.names.iter().zip(label_indices).filter(|(_, index)| index.is_none());
        let names = Vec::from_iter(dropped.map(|(name, _)| format!("{name:?}")));
        if names.is_empty() {
            return Vec::new();
        }
        let names = names.join(", ");
        vec![format!("Actions that are not in labels.txt count as background: {names}.")]
    }
}

/// Normalises case, Unicode form, underscores, whitespace and trailing full stops.
pub fn normalize_name(name: &str) -> String {
    let name = name.nfkc().collect::<String>().to_lowercase().replace('_', " ");
    name.trim_end_matches('.').split_whitespace().collect::<Vec<_>>().join(" ")
}
