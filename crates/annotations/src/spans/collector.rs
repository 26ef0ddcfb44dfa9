//! Grouping spans by split and video.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;

use super::{ActionSpan, SpanSplit, SpanVideo};
use crate::action_names::ActionNames;
use crate::split_name::SPLITS;
use crate::video_catalog::{VideoCatalog, to_missing_id};
use crate::{FileLocation, LabelMap, ParseError, Result, limits};

pub struct SpanCollector<'a> {
    catalog: &'a VideoCatalog,
    actions: ActionNames,
    /// The videos by split and id. Their spans index `actions`.
    videos: BTreeMap<(&'static str, String), SpanVideo>,
    span_count: usize,
}

impl<'a> SpanCollector<'a> {
    pub fn new(catalog: &'a VideoCatalog) -> Self {
        Self { catalog, actions: ActionNames::default(), videos: BTreeMap::new(), span_count: 0 }
    }

    /// Counts spans against [`limits::MAX_SPANS`], before they are allocated.
    pub fn reserve_spans(&mut self, span_count: usize) -> Result<(), ParseError> {
        self.span_count = self.span_count.saturating_add(span_count);
        if self.span_count > limits::MAX_SPANS {
            let quantity = "the number of spans";
            return Err(ParseError::LimitExceeded { quantity, limit: limits::MAX_SPANS });
        }
        Ok(())
    }

    /// Adds the video `name` to `split` if it is new, and appends time ranges with action names.
    pub fn add_video<'b>(
        &mut self,
        split: &'static str,
        name: &str,
        location: FileLocation,
        spans: impl IntoIterator<Item = (Range<f64>, &'b str)>,
    ) -> Result<(), ParseError> {
        let (id, path) = match self.catalog.find_listed_video(name)? {
            Some((id, path)) => (id.to_owned(), Some(path.to_owned())),
            None => (to_missing_id(name), None),
        };
        let entry = self.videos.entry((split, id.clone()));
        let video = entry.or_insert(SpanVideo { id, path, spans: Vec::new() });
        for (seconds, action) in spans {
            let action_index = self.actions.intern_name(action);
            video.spans.push(ActionSpan { seconds, action_index, location });
        }
        Ok(())
    }

    /// Adds the videos that are in no split to `train`, and returns whether there are any.
    pub fn add_unlisted_videos(&mut self) -> bool {
        let listed_ids: HashSet<_> = self.videos.keys().map(|(_, id)| id.clone()).collect();
        let listed_count = self.videos.len();
        for (id, path) in self.catalog.iter_videos().filter(|(id, _)| !listed_ids.contains(*id)) {
            let video = SpanVideo { id: id.into(), path: Some(path.into()), spans: Vec::new() };
            self.videos.insert(("train", id.into()), video);
        }
        self.videos.len() > listed_count
    }

    /// Resolves the actions against the label map of the dataset in `root`. Also returns the warnings.
    pub fn into_splits(self, root: &Path) -> Result<(LabelMap, Vec<SpanSplit>, Vec<String>)> {
        let (labels, label_indices) = self.actions.resolve_labels(root)?;
        let to_labeled_span = |span: ActionSpan| {
            Some(ActionSpan { action_index: label_indices[span.action_index]?, ..span })
        };
        let mut videos_by_split: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for ((split, _), video) in self.videos {
            let spans = video.spans.into_iter().filter_map(to_labeled_span).collect();
            videos_by_split.entry(split).or_default().push(SpanVideo { spans, ..video });
        }
        let to_split = |(name, _)| Some(SpanSplit { name, videos: videos_by_split.remove(name)? });
        let splits = Vec::from_iter(SPLITS.into_iter().filter_map(to_split));
        if splits.is_empty() {
            let error =
                ParseError::InvalidFormat("the annotations list no video; label at least one");
            return Err(error.at(root, FileLocation::File));
        }
        Ok((labels, splits, self.actions.list_warnings(&label_indices)))
    }
}
