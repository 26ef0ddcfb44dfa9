//! One video's keyframes, through every stage in order.

use std::collections::VecDeque;
use std::iter::{Fuse, Peekable};

use sfmvit_core::{Action, Keyframe, PersonDetection};

use crate::Error;
use crate::person_scorer::{Method, PersonScorer};
use crate::score_queue::ScoreQueue;
use crate::track::{PersonClip, TrackStage, TrackedClip};

/// Scores the clips of one video, which come in order of time. It owns all that it needs, so it can
/// move to another thread.
pub struct Pipeline<I: Iterator> {
    scorer: PersonScorer,
    source: Peekable<Fuse<I>>,
    tracking: TrackStage,
    is_live: bool,
    /// A clip that was read to give the one before it its people's motion.
    lookahead: Option<TrackedClip>,
    /// Keyframes that wait for a trained head's feature bank.
    embedded: ScoreQueue<Keyframe>,
    /// Keyframes with their scores, `[people, actions]`.
    scored: VecDeque<(Keyframe, Vec<f32>)>,
}

impl<I: Iterator<Item = Result<PersonClip, E>>, E: From<Error>> Pipeline<I> {
    /// `interval` is the usual seconds between keyframes.
    pub fn new(scorer: &PersonScorer, source: I, interval: f64) -> Self {
        Self {
            scorer: scorer.clone(),
            source: source.fuse().peekable(),
            tracking: TrackStage::new(interval),
            is_live: false,
            lookahead: None,
            embedded: ScoreQueue::new(scorer.create_bank()),
            scored: VecDeque::new(),
        }
    }

    /// With `is_live`, no keyframe waits for a later one, except for a feature bank.
    pub fn with_live_source(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }

    /// Tracks a keyframe that precedes the source's first, to resume an earlier pass.
    pub fn replay_keyframe(
        &mut self,
        time: f64,
        people: Vec<PersonDetection>,
    ) -> Result<(), Error> {
        self.tracking.track(PersonClip { time, frames: Vec::new(), people }).map(drop)
    }

    /// The next keyframe's results, or `None` after the last.
    pub fn next_keyframe(&mut self) -> Result<Option<Keyframe>, E> {
        while self.scored.is_empty() && !self.embedded.is_ready() {
            let batch = self.track_batch()?;
            if batch.is_empty() {
                break;
            }
            self.embed_batch(&batch)?;
        }
        let next = match &self.scorer.method {
            Method::Text(_) | Method::Probe(_) => self.scored.pop_front(),
            Method::Trained(network) => self.embedded.pop(&network.head).map_err(Error::from)?,
        };
        let Some((mut keyframe, scores)) = next else { return Ok(None) };
        let labels = self.scorer.labels();
        for (actor, scores) in keyframe.actors.iter_mut().zip(scores.chunks(labels.len())) {
            actor.actions = Action::from_scores(labels, scores);
        }
        Ok(Some(keyframe))
    }

    fn track_batch(&mut self) -> Result<Vec<TrackedClip>, E> {
        let batch_size = if self.is_live { 1 } else { self.scorer.get_keyframe_batch_size() };
        let looks_ahead = !self.is_live && !matches!(self.scorer.method, Method::Trained(_));
        let mut batch = Vec::from_iter(self.lookahead.take());
        while batch.len() < batch_size + usize::from(looks_ahead)
            // An error waits until the keyframes before it have been scored.
            && let Some(clip) = self.source.next_if(|clip| clip.is_ok() || batch.is_empty())
        {
            let clip = self.tracking.track(clip?)?;
            if let Some(previous) = batch.last_mut() {
                previous.set_outgoing_velocities(&clip);
            }
            batch.push(clip);
        }
        if batch.len() > batch_size {
            self.lookahead = batch.pop();
        }
        Ok(batch)
    }

    fn embed_batch(&mut self, batch: &[TrackedClip]) -> Result<(), Error> {
        let keyframes = batch.iter().map(TrackedClip::to_keyframe);
        match &self.scorer.method {
            Method::Text(scorer) => self.scored.extend(keyframes.zip(scorer.score_people(batch)?)),
            Method::Probe(scorer) => self.scored.extend(keyframes.zip(scorer.score_people(batch)?)),
            Method::Trained(network) => {
                for (keyframe, actors) in keyframes.zip(self.scorer.embed_actors(network, batch)) {
                    self.embedded.push(keyframe.time, actors, keyframe);
                }
            }
        }
        Ok(())
    }
}
