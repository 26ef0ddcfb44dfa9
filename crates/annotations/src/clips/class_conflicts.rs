//! Detection of videos that are listed with two classes.

use std::collections::HashMap;

use super::classes::Classes;
use super::listing::ListedSplit;
use crate::{ParseError, Result};

pub fn check_class_conflicts(splits: &[ListedSplit], classes: &Classes) -> Result<()> {
    let mut first_classes = HashMap::new();
    for split in splits {
        for entry in &split.entries {
            // A broken symbolic link is reported later, when the video is opened.
            let Some(Ok(canonical_path)) = entry.path.as_ref().map(|path| path.canonicalize())
            else {
                continue;
            };
            let class = classes.index_of(entry);
            let span_start = entry.seconds.as_ref().map(|span| span.start.to_bits());
            if *first_classes.entry((canonical_path, span_start)).or_insert(class) != class {
                let reason =
                    "is listed earlier with another class; a video must have exactly one class";
                return Err(ParseError::invalid_value("video", &entry.name, reason)
                    .at(&split.source, entry.location));
            }
        }
    }
    Ok(())
}
