//! The mapping from the labels in lists to class indices.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use super::listing::{Entry, Listing};
use crate::action_names::normalize_name;
use crate::table::parse_u32;
use crate::{Error, FileLocation, Label, LabelFile, LabelMap, ParseError, Result, video_id};

pub struct Classes {
    pub labels: LabelMap,
    indices: HashMap<String, usize>,
}

/// A label as written, and the location of its first use.
struct UsedLabel<'a> {
    text: &'a str,
    number: Option<u32>,
    source: &'a Path,
    location: FileLocation,
}

impl UsedLabel<'_> {
    fn to_error(&self, reason: &'static str) -> Error {
        ParseError::invalid_value("class", self.text, reason).at(self.source, self.location)
    }
}

impl Classes {
    pub fn new(listing: &Listing) -> Result<Self> {
        let mut used_labels = BTreeMap::new();
        for split in &listing.splits {
            for Entry { class, location, .. } in &split.entries {
                used_labels.entry(class).or_insert_with(|| UsedLabel {
                    text: class,
                    number: parse_u32("class", class).ok(),
                    source: &split.source,
                    location: *location,
                });
            }
        }
        let used_labels: Vec<_> = used_labels.into_values().collect();
        if let Some(class) = used_labels.iter().find(|class| class.text.contains(char::is_control))
        {
            return Err(class.to_error("contains a control character; remove it"));
        }
        let (labels, indices) = match &listing.label_map {
            Some(path) => resolve_with_label_map(&used_labels, path)?,
            None => infer_label_map(&used_labels, &listing.splits[0].source)?,
        };
        let indices = used_labels.iter().map(|class| class.text.to_owned()).zip(indices).collect();
        let classes = Self { labels, indices };
        classes.check_training_coverage(listing)?;
        Ok(classes)
    }

    pub fn index_of(&self, entry: &Entry) -> usize {
        self.indices[&entry.class]
    }

    fn check_training_coverage(&self, listing: &Listing) -> Result<()> {
        let Some(train) = listing.splits.iter().find(|split| split.name == "train") else {
            return Ok(());
        };
        let mut has_training_video = vec![false; self.labels.len()];
        for entry in &train.entries {
            has_training_video[self.index_of(entry)] = true;
        }
        for split in &listing.splits {
            if let Some(entry) =
                split.entries.iter().find(|entry| !has_training_video[self.index_of(entry)])
            {
                let reason = "has no training video; correct its spelling, add training videos, \
                     or remove it";
                let error = ParseError::invalid_value("class", &entry.class, reason);
                return Err(error.at(&split.source, entry.location));
            }
        }
        Ok(())
    }
}

/// Builds a label map from the labels in use. Numeric labels keep their value as their id, and
/// names are numbered in sorted order.
fn infer_label_map(used_labels: &[UsedLabel], source: &Path) -> Result<(LabelMap, Vec<usize>)> {
    let numbers: Option<Vec<u32>> = used_labels.iter().map(|class| class.number).collect();
    if numbers.is_none() {
        let mut labels_by_name = HashMap::new();
        for class in used_labels {
            if let Some(other) = labels_by_name.insert(normalize_name(class.text), class) {
                let error =
                    ParseError::SimilarClassNames(other.text.to_owned(), class.text.to_owned());
                return Err(error.at(class.source, class.location));
            }
        }
    }
    let ids = numbers.unwrap_or_else(|| (1..).take(used_labels.len()).collect());
    let names: BTreeMap<_, _> =
        ids.iter().zip(used_labels).map(|(&id, class)| (id, class.text)).collect();
    let labels = names.into_iter().map(|(id, name)| Label { id, name: name.to_owned() });
    let labels = LabelMap::new(labels.collect())
        .map_err(|error| ParseError::from(error).at(source, FileLocation::File))?;
    let indices = ids.iter().filter_map(|&id| labels.index_of(id)).collect();
    Ok((labels, indices))
}

fn resolve_with_label_map(
    used_labels: &[UsedLabel],
    path: &Path,
) -> Result<(LabelMap, Vec<usize>)> {
    let file = LabelFile::read(path)?;
    let labels = file.labels().clone();
    let names = || labels.iter().map(|label| video_id::normalize(&label.name).into_owned());
    let exact_indices: HashMap<_, _> = names().zip(0..).collect();
    let normalized_indices: HashMap<_, _> =
        names().map(|name| normalize_name(&name)).zip(0..).collect();
    let find_by_name = |class: &UsedLabel| {
        exact_indices
            .get(class.text)
            .or_else(|| normalized_indices.get(&normalize_name(class.text)))
            .copied()
    };

    let is_numeric = used_labels.iter().all(|class| class.number.is_some())
        && !used_labels.iter().all(|class| find_by_name(class).is_some());
    let numbered = is_numeric.then(|| match_numbers(used_labels, &file, path)).transpose()?;
    let find_index = |class: &UsedLabel| match class.number.zip(numbered.as_ref()) {
        Some((number, numbered)) => numbered.index_of(number).ok_or_else(|| {
            class.to_error(if numbered.contains(0) && number as usize >= numbered.len() {
                "is out of range for the label map, whose classes are numbered from 0"
            } else {
                "is not an id in the label map"
            })
        }),
        None => find_by_name(class).ok_or_else(|| {
            class.to_error("is not in the label map; add it, or correct its spelling")
        }),
    };
    let indices = used_labels.iter().map(find_index).collect::<Result<_>>()?;
    Ok((labels, indices))
}

/// Returns the label map, in its own order, renumbered to match the lists' numeric labels.
fn match_numbers(used_labels: &[UsedLabel], file: &LabelFile, path: &Path) -> Result<LabelMap> {
    let numbers: BTreeSet<u32> = used_labels.iter().filter_map(|class| class.number).collect();
    let labels = file.resolve_ids(&numbers)?;
    if numbers.contains(&0) && !labels.contains(0) {
        // Most training code numbers classes by position from 0, whatever the map's ids.
        let by_position = (0..).zip(&labels).map(|(id, label)| Label { id, ..label.clone() });
        return LabelMap::new(by_position.collect())
            .map_err(|error| ParseError::from(error).at(path, FileLocation::File));
    }
    let uses_last_id = labels.iter().last().is_some_and(|last| numbers.contains(&last.id));
    if !file.has_ids() && !numbers.contains(&0) && !uses_last_id {
        let error = ParseError::InvalidFormat(
            "the lists' numbers could count these names from 0 or from 1; write each line as `id: \
             name`",
        );
        return Err(error.at(path, FileLocation::File));
    }
    Ok(labels)
}
