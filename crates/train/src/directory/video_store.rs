//! A dataset's videos, which are all opened and validated before training or evaluation starts.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use sfmvit_video::{Frame, Indexed, Moment, Sampling, Scaling};

use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};
use crate::frame_source::{FrameIdentity, FrameSource, View};
use crate::settings::DataSettings;
use crate::shard::Shard;

/// The capacity of the frame cache, with which a small dataset is decoded only once.
const FRAME_CACHE_BYTES: usize = 2 << 30;
/// The most unreadable videos that a message lists.
const MAX_LISTED_FAILURES: usize = 10;

pub(crate) struct VideoStore {
    pub videos: Vec<Indexed>,
    /// The name of each of `videos`.
    names: Vec<String>,
    /// The videos that belong to other shards.
    pub other_shard_names: HashSet<String>,
    /// The videos that were skipped as unreadable.
    pub skipped_names: HashSet<String>,
    scaling: Scaling,
    shard: Shard,
    frame_cache: Mutex<FrameCache>,
}

#[derive(Default)]
struct FrameCache {
    /// Scaled frames, by video index and frame number.
    frames: HashMap<(usize, u64), Frame>,
    byte_count: usize,
}

impl VideoStore {
    pub fn new(scaling: Scaling, shard: Shard) -> Self {
        Self {
            videos: Vec::new(),
            names: Vec::new(),
            other_shard_names: HashSet::new(),
            skipped_names: HashSet::new(),
            scaling,
            shard,
            frame_cache: Mutex::default(),
        }
    }

    /// Opens the videos of this shard, and returns their indices by name. A missing or unreadable
    /// video is an error unless `settings.skip_unreadable` is set.
    pub fn open_videos<'a>(
        &mut self,
        paths: BTreeMap<&'a str, Option<&Path>>,
        open_video: impl Fn(&Path) -> sfmvit_video::Result<Indexed> + Sync,
        settings: &DataSettings,
        on_event: EventCallback,
    ) -> Result<HashMap<&'a str, usize>> {
        let mut shard_paths = Vec::new();
        for (index, (name, path)) in paths.into_iter().enumerate() {
            if self.shard.contains(index) {
                shard_paths.push((name, path));
            } else {
                self.other_shard_names.insert(name.into());
            }
        }
        if shard_paths.is_empty() && !self.other_shard_names.is_empty() {
            let video_count = self.other_shard_names.len();
            let reason = format!("there are more shards than the {video_count} videos");
            return Err(Error::InvalidSettings(reason));
        }

        let (mut indices, mut failures) = (HashMap::new(), Vec::new());
        for chunk in shard_paths.chunks(8 * rayon::current_num_threads()) {
            let fraction = (indices.len() + failures.len()) as f64 / shard_paths.len() as f64;
            on_event(Event::Progress("Checking the videos", fraction));
            let results: Vec<_> = chunk.par_iter().map(|(_, path)| path.map(&open_video)).collect();
            for (&(name, _), result) in chunk.iter().zip(results) {
                match result {
                    Some(Ok(video)) => {
                        indices.insert(name, self.videos.len());
                        self.videos.push(video);
                        self.names.push(name.into());
                        continue;
                    }
                    Some(Err(error)) if !error.is_invalid_video() => return Err(error.into()),
                    Some(Err(error)) => failures.push(format!("  {error}")),
                    None => failures.push(format!("  {name:?} is not in the dataset directory")),
                }
                self.skipped_names.insert(name.into());
            }
        }

        let count = failures.len();
        if count > MAX_LISTED_FAILURES {
            failures.truncate(MAX_LISTED_FAILURES);
            failures.push(format!("  and {} more", count - MAX_LISTED_FAILURES));
        }
        if count > 0 {
            let list = failures.join("\n");
            if !settings.skip_unreadable {
                return Err(Error::UnreadableVideos { count, list });
            }
            on_event(Event::Message(&format!("Videos skipped: {count}\n{list}")));
        }
        Ok(indices)
    }

    fn lock_frame_cache(&self) -> MutexGuard<'_, FrameCache> {
        self.frame_cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FrameSource for VideoStore {
    fn describe_video(&self, video_index: usize) -> String {
        format!("a clip of {:?}", self.names[video_index])
    }

    fn get_frame_count(&self, video_index: usize) -> u64 {
        self.videos[video_index].frame_count()
    }

    fn get_scaled_size(&self, video_index: usize) -> (u32, u32) {
        let (width, height) = self.videos[video_index].size();
        self.scaling.get_output_size(width, height)
    }

    fn get_frame_numbers(
        &self,
        video_index: usize,
        seconds: f64,
        sampling: &Sampling,
    ) -> Result<Vec<u64>> {
        Ok(self.videos[video_index].numbers(Moment::Seconds(seconds), sampling)?)
    }

    fn identify_frames(&self, video_index: usize, frame_numbers: &[u64]) -> FrameIdentity<'_> {
        FrameIdentity::Files(self.videos[video_index].list_files(frame_numbers))
    }

    /// Returns scaled frames. With `view.read_ahead`, a short video is decoded whole if it fits in
    /// the frame cache.
    fn read_frames(&self, view: &View) -> Result<Vec<Frame>> {
        let View { video_index, ref frame_numbers, read_ahead, .. } = *view;
        let get_cached_frame =
            |&number: &u64| self.lock_frame_cache().frames.get(&(video_index, number)).cloned();
        if let Some(frames) = frame_numbers.iter().map(get_cached_frame).collect() {
            return Ok(frames);
        }
        let video = &self.videos[video_index];
        let (width, height) = self.get_scaled_size(video_index);
        let frame_bytes = 3 * width as usize * height as usize;
        let free_frame_count =
            FRAME_CACHE_BYTES.saturating_sub(self.lock_frame_cache().byte_count) / frame_bytes;
        let read_ahead_limit = free_frame_count.min(8 * frame_numbers.len()) as u64;
        let mut requested_numbers = frame_numbers.clone();
        if read_ahead && video.frame_count() < read_ahead_limit {
            requested_numbers.extend(1..=video.frame_count());
        }

        let mut frames = video.read(&requested_numbers, self.scaling)?;
        let mut cache = self.lock_frame_cache();
        for (&number, frame) in requested_numbers.iter().zip(&frames) {
            if cache.byte_count + frame_bytes <= FRAME_CACHE_BYTES
                && cache.frames.insert((video_index, number), frame.clone()).is_none()
            {
                cache.byte_count += frame_bytes;
            }
        }
        frames.truncate(frame_numbers.len());
        Ok(frames)
    }
}
