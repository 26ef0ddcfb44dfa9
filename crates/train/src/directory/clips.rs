//! From a split's list of labelled videos to a classification task.

use std::path::Path;

use sfmvit_annotations::{ClipSplit, LabeledClip};
use sfmvit_models::ModelConfig;
use sfmvit_video::{Indexed, Video};

use super::video_store::VideoStore;
use crate::error::{Error, Result};
use crate::event::EventCallback;
use crate::settings::DataSettings;
use crate::task::{ClassificationTask, ClipSample};

/// Opens the split's videos in `store`. `class_indices` has the model's output index for each of the
/// dataset's classes.
pub(crate) fn create_classification_task<'a>(
    root: &Path,
    split: &ClipSplit,
    class_indices: &[usize],
    config: &'a ModelConfig,
    settings: &DataSettings,
    store: &mut VideoStore,
    on_event: EventCallback,
) -> Result<ClassificationTask<'a>> {
    let get_name = |clip: &LabeledClip| {
        clip.path.as_ref().map_or(clip.name.clone(), |path| path.display().to_string())
    };
    let names: Vec<String> = split.clips.iter().map(get_name).collect();
    let named_clips = names.iter().map(String::as_str).zip(&split.clips);
    let paths = named_clips.clone().map(|(name, clip)| (name, clip.path.as_deref())).collect();
    let has_spans = split.clips.iter().any(|clip| clip.seconds.is_some());
    let fps = settings.fps.or((!has_spans).then_some(Video::DEFAULT_FPS));
    let open_video = |path: &Path| {
        let video = Indexed::open_annotated(path, fps)?;
        Ok(if has_spans { video } else { video.without_clock_jumps() })
    };
    let video_indices = store.open_videos(paths, open_video, settings, on_event)?;

    let mut samples = Vec::new();
    for (name, clip) in named_clips {
        let Some(&video_index) = video_indices.get(name) else { continue };
        let duration = store.videos[video_index].duration();
        // A file that is no longer than its labelled span was already trimmed to it.
        let untrimmed = clip.seconds.clone().filter(|span| duration > span.end - span.start + 1.0);
        let span = untrimmed.map_or(0.0..duration, |span| span.start..span.end.min(duration));
        if span.is_empty() {
            let reason =
                format!("{name} lasts {duration:.2} s, but its label starts at {} s", span.start);
            return Err(Error::from_invalid_data(root, reason));
        }
        samples.push(ClipSample { video_index, span, class: class_indices[clip.class] });
    }
    if samples.is_empty() {
        let reason = format!("the {} split has no readable video", split.name);
        return Err(Error::from_invalid_data(root, reason));
    }
    let shard_size = names.iter().filter(|&name| !store.other_shard_names.contains(name)).count();
    Ok(ClassificationTask {
        split_name: split.name,
        skipped_count: shard_size - samples.len(),
        samples,
        config,
        views: config.get_views(),
    })
}
