//! From a video to each person's actions.

use std::iter;
use std::path::Path;
use std::sync::{Arc, OnceLock, mpsc};

use burn::prelude::*;
use sfmvit_core::{Actor, BoundingBox, Keyframe, LabelMap};
use sfmvit_inference::{DetrPersonDetector, PersonClip, PersonScorer, PersonSource, Pipeline};
use sfmvit_models::{Model, text};
use sfmvit_ops::Precision;
use sfmvit_video::{Frame, Video};

use crate::input::resize_clip;
use crate::iteration::iterate_until_error;
use crate::journal::{self, Journal};
use crate::person_source::FrameDetections;
use crate::person_source::{self, Schedule};
use crate::{Error, Result};

/// Detects the people in a video and scores each one's actions. Clones share the weights.
#[derive(Clone)]
pub struct ActionDetector {
    model: Arc<Model>,
    scorer: PersonScorer,
    device: Device,
    precision: Precision,
    person_source: Arc<OnceLock<PersonSource>>,
    keyframe_interval: f64,
}

impl ActionDetector {
    /// The most boxes on one keyframe.
    pub const MAX_PEOPLE: usize = sfmvit_inference::MAX_PEOPLE;

    /// Loads any path or published name that [`Model::open`] takes, in the default precision.
    pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        Self::new(&Model::open(path)?, device, Precision::Auto)
    }

    /// A detector for `model`. By default it detects people with DETR once a second.
    pub fn new(model: &Model, device: &Device, precision: Precision) -> Result<Self> {
        Ok(Self {
            model: Arc::new(model.clone()),
            scorer: PersonScorer::new(model, device, precision)?,
            device: device.clone().without_autodiff(),
            precision,
            person_source: Arc::default(),
            keyframe_interval: 1.0,
        })
    }

    /// Scores these actions, given as text such as "falling down", with ids from 1. Whether a
    /// score reaches 0.5 does not depend on the other actions. It is an error if the model has fixed
    /// labels, or if a phrase is empty, repeated or longer than the text encoders take.
    pub fn with_actions(
        mut self,
        actions: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        self.scorer.set_actions(&text::create_labels(actions)?)?;
        Ok(self)
    }

    /// Takes its boxes from a person detector, a function from a frame to boxes, or a box file.
    pub fn with_person_detector(self, source: impl Into<PersonSource>) -> Self {
        Self { person_source: Arc::new(OnceLock::from(source.into())), ..self }
    }

    /// Sets the seconds between keyframes. A box file's own keyframes take precedence.
    pub fn with_keyframe_interval(self, seconds: f64) -> Self {
        Self { keyframe_interval: seconds, ..self }
    }

    /// The seconds between the keyframes of `video`.
    pub fn get_keyframe_interval(&self, video: &Video) -> f64 {
        let listed =
            self.person_source.get().and_then(|source| person_source::get_interval(source, video));
        listed.unwrap_or(self.keyframe_interval)
    }

    /// The actions that it scores.
    pub fn labels(&self) -> &LabelMap {
        self.scorer.labels()
    }

    /// The keyframes of a video in order, computed on demand. They end after an error. The iterator
    /// does not borrow the detector, so it can move to another thread.
    pub fn detect(&self, video: Video) -> impl Iterator<Item = Result<Keyframe>> + Send + use<> {
        iterate_until_error(self.start_pipeline(video, Vec::new()), |keyframes| {
            keyframes.next().transpose()
        })
    }

    /// As [`detect`](Self::detect), and each keyframe is also appended to the file `journal`. Those
    /// that an earlier call stored come first, with no computation, so a job that was killed resumes
    /// with the same results. A file with another [fingerprint](Self::compute_fingerprint) is cleared.
    pub fn detect_resumably(
        &self,
        video: Video,
        journal: &Path,
    ) -> impl Iterator<Item = Result<Keyframe>> + Send + use<> {
        let journal = self.compute_fingerprint(&video).and_then(|fingerprint| {
            Journal::open(journal, &fingerprint, Some(self.labels().clone()))
        });
        let detector = self.clone();
        journal::replay_and_resume(journal, move |history| detector.start_pipeline(video, history))
    }

    /// A digest of all that determines the keyframes of `video`: its files, the model, the actions, the
    /// precision, the interval and the source of boxes. A video in memory counts by its id and size.
    pub fn compute_fingerprint(&self, video: &Video) -> Result<String> {
        let precision = self.model.resolve_precision(self.precision, &self.device);
        let fingerprint = self
            .model
            .compute_fingerprint()?
            .with_value((self.labels(), precision, self.keyframe_interval))
            .with_bytes(person_source::describe_settings(self.get_person_source()?, video.id()));
        Ok(journal::add_video(fingerprint, video).finish())
    }

    /// An actor for each of `boxes` on one clip. The frames are of any one size, and as many and as
    /// far apart as the model's sampling says.
    pub fn score(&self, frames: &[Frame], boxes: &[BoundingBox]) -> Result<Vec<Actor>> {
        let sampling = self.scorer.get_sampling(frames.first().map_or((1, 1), Frame::size));
        let people = boxes.iter().map(|&bounds| bounds.into()).collect();
        let clip = PersonClip { time: 0.0, frames: resize_clip(&sampling, frames)?, people };
        let clips = iter::once(Ok::<_, Error>(clip));
        let keyframe =
            Pipeline::new(&self.scorer, clips, self.keyframe_interval).next_keyframe()?;
        Ok(keyframe.map(|keyframe| keyframe.actors).unwrap_or_default())
    }

    fn get_person_source(&self) -> Result<&PersonSource> {
        if let Some(source) = self.person_source.get() {
            return Ok(source);
        }
        let detr = DetrPersonDetector::download(&self.device, self.precision)?;
        Ok(self.person_source.get_or_init(|| detr.into()))
    }

    /// Starts after the keyframes of `history`. Those that a feature bank still needs are computed
    /// again, and the others are only tracked.
    fn start_pipeline(
        &self,
        video: Video,
        history: Vec<FrameDetections>,
    ) -> Result<impl Iterator<Item = Result<Keyframe>> + Send + use<>> {
        let source = self.get_person_source()?;
        let (bank, last_time) =
            (self.scorer.create_bank(), history.last().map_or(0.0, |last| last.time));
        let skip =
            history.partition_point(|stored| !bank.may_affect_window(stored.time, last_time));
        let recomputed_count = history.len() - skip;
        let (header, interval) = (video.header(), self.get_keyframe_interval(&video));
        // A live video has no duration, and its keyframes must not wait for later ones.
        let is_live = header.duration.is_none();
        let schedule = Schedule {
            sampling: self.scorer.get_sampling((header.width, header.height)),
            interval,
            skip,
            batch_size: if is_live { 1 } else { self.scorer.get_keyframe_batch_size() },
        };
        // A damaged video's error is deferred until the keyframes that wait for later ones are scored.
        let (sender, deferred_error) = mpsc::channel();
        let clips =
            person_source::read_clips(source, video, schedule)?.map_while(move |clip| match clip {
                Ok((frames, FrameDetections { time, people })) => {
                    Some(Ok(PersonClip { time, frames, people }))
                }
                Err(error @ Error::Video(sfmvit_video::Error::Damaged { .. })) => {
                    sender.send(error).ok().and(None)
                }
                Err(error) => Some(Err(error)),
            });

        let mut pipeline = Pipeline::new(&self.scorer, clips, interval).with_live_source(is_live);
        for FrameDetections { time, people } in history.into_iter().take(skip) {
            pipeline.replay_keyframe(time, people)?;
        }
        for _ in 0..recomputed_count {
            pipeline.next_keyframe()?;
        }
        Ok(iter::from_fn(move || {
            pipeline.next_keyframe().transpose().or_else(|| deferred_error.try_recv().ok().map(Err))
        }))
    }
}
