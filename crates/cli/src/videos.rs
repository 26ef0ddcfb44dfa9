//! The batch of videos on a command line. A video that fails is reported, and the batch continues.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use sfmvit::Video;
use sfmvit::train::Shard;
use sfmvit::video::{self, Live, VideoPath, list_videos};

use crate::failure::{AlreadyReported, Failure};
use crate::progress::Progress;
use crate::terminal::{is_closed_pipe, print_error, print_message};
use crate::{options, secrets, signals};

#[derive(clap::Args)]
pub struct VideoArgs {
    /// Files, directories of videos or of numbered frames; or one live source: -, a camera, a URL, or env:NAME for a URL in an environment variable
    #[arg(value_name = "VIDEO", required = true, value_parser = PathBufValueParser::new().try_map(secrets::resolve_source))]
    pub paths: Vec<PathBuf>,
    /// The frame rate of videos that store none, such as frame directories [default: the dataset's fps.txt; else 25, unless --boxes has times]
    #[arg(long, value_parser = options::parse_positive)]
    pub fps: Option<f64>,
    /// Process only every Nth video, starting with the Ith; the N shards together give all rows
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

/// The frame rate for `path` if it stores none: `flag_fps`, or else that of the enclosing dataset.
pub fn find_fps(flag_fps: Option<f64>, path: &Path) -> anyhow::Result<Option<f64>> {
    if flag_fps.is_some() || !path.is_dir() {
        return Ok(flag_fps);
    }
    Ok(sfmvit::annotations::find_frame_rate(path)?)
}

/// Rejects a video that stores no frame rate. For annotations in seconds, the default rate could
/// select the wrong frames.
pub fn require_timestamps(video: &Video) -> Result<(), video::Error> {
    if !video.has_timestamps() {
        return Err(video::Error::UnknownFrameRate { path: video.name().into() });
    }
    Ok(())
}

impl VideoArgs {
    pub fn is_live(&self) -> bool {
        self.paths.iter().any(Video::is_live)
    }

    /// The videos of all shards, with unique ids.
    pub fn list_videos(&self) -> anyhow::Result<Vec<VideoPath>> {
        Ok(list_videos(&self.paths)?)
    }

    /// Opens this shard's videos, so that invalid input is reported before a model is loaded.
    pub fn open_batch(&self, video_paths: Vec<VideoPath>) -> anyhow::Result<VideoBatch> {
        if self.is_live() {
            return self.open_live_source();
        }
        let shard = self.shard.unwrap_or(Shard::ALL);
        let (mut videos, mut failures) = (Vec::new(), Vec::new());
        for (index, VideoPath { path, id }) in video_paths.into_iter().enumerate() {
            if !shard.contains(index) {
                continue;
            }
            let fps = find_fps(self.fps, &path)?.unwrap_or(Video::DEFAULT_FPS);
            match Video::open_with_fps(&path, fps).map_err(anyhow::Error::from) {
                Ok(video) => videos.push((path, video.with_id(id))),
                Err(error) => {
                    print_error(&error);
                    failures.push(Failure::classify(&error));
                }
            }
        }
        ensure!(!videos.is_empty() || failures.is_empty(), AlreadyReported);
        Ok(VideoBatch { videos, failures })
    }

    fn open_live_source(&self) -> anyhow::Result<VideoBatch> {
        let [source] = &self.paths[..] else { bail!("a live source must be the only video") };
        let options = Live { fps: self.fps.unwrap_or(Video::DEFAULT_FPS), ..Live::default() };
        let cancellation_token = options.stop.clone();
        signals::handle_interrupt(move || cancellation_token.stop())?;
        let video = Video::live_with(source, options)?;
        Ok(VideoBatch { videos: vec![(source.clone(), video)], failures: Vec::new() })
    }
}

/// The opened videos, and the failures of those that did not open.
pub struct VideoBatch {
    videos: Vec<(PathBuf, Video)>,
    failures: Vec<Failure>,
}

impl VideoBatch {
    pub fn iter(&self) -> impl Iterator<Item = &(PathBuf, Video)> {
        self.videos.iter()
    }

    /// Sets each video's id to the one that `find_id` returns for its path, if any. The ids must
    /// remain unique.
    pub fn update_ids(&mut self, find_id: impl Fn(&Path) -> Option<String>) -> anyhow::Result<()> {
        let mut paths_by_id = HashMap::new();
        for (path, video) in std::mem::take(&mut self.videos) {
            let id = find_id(&path).unwrap_or_else(|| video.id().into());
            if let Some(other_path) = paths_by_id.insert(id.clone(), path.clone()) {
                bail!(
                    "{} and {} both match the id {id:?} in --boxes; use a separate id for each",
                    other_path.display(),
                    path.display()
                );
            }
            self.videos.push((path, video.with_id(id)));
        }
        Ok(())
    }

    /// Calls `process` on each video, and prints its error or the message that it returns.
    pub fn process_videos(
        self,
        mut process: impl FnMut(&Path, Video, &Progress) -> anyhow::Result<Option<String>>,
    ) -> anyhow::Result<BatchResult> {
        let mut batch = BatchResult { success_count: 0, failures: self.failures };
        let video_count = self.videos.len();
        for (number, (path, video)) in (1..).zip(self.videos) {
            let title = if video_count > 1 {
                format!("{} ({number}/{video_count})", video.id())
            } else {
                video.id().into()
            };
            let name = video.name();
            // The progress bar is dropped before any message is printed.
            let result = process(&path, video, &Progress::new(&title));
            match result {
                Ok(message) => {
                    if let Some(message) = message {
                        print_message(format!("{name}: {message}"));
                    }
                    batch.success_count += 1;
                }
                Err(error) if is_closed_pipe(&error) => return Err(error),
                Err(error) => {
                    batch.failures.push(Failure::classify(&error));
                    let has_name = format!("{error:#}").contains(&name);
                    print_error(&if has_name { error } else { error.context(name) });
                }
            }
        }
        Ok(batch)
    }
}

pub struct BatchResult {
    pub success_count: usize,
    pub failures: Vec<Failure>,
}

impl BatchResult {
    pub fn into_result(self) -> anyhow::Result<()> {
        if self.failures.is_empty() { Ok(()) } else { bail!(AlreadyReported) }
    }
}
