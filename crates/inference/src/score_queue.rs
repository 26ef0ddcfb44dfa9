//! The scoring stage of a trained head, which may wait for later keyframes.

use std::collections::VecDeque;

use sfmvit_acar_head::Actors;
use sfmvit_models::{DetectionHead, FeatureBank, Result, read_finite_values};

/// One video's embedded keyframes. Each waits until its feature bank is complete; without a bank,
/// that is at once. `T` is whatever the caller keeps with a keyframe.
pub struct ScoreQueue<T> {
    bank: FeatureBank,
    pending: VecDeque<(f64, Option<Actors>, T)>,
}

impl<T> ScoreQueue<T> {
    /// An empty queue that fills `bank`.
    pub fn new(bank: FeatureBank) -> Self {
        Self { bank, pending: VecDeque::new() }
    }

    /// Adds a keyframe. `time` must not decrease between calls.
    pub fn push(&mut self, time: f64, actors: Option<Actors>, item: T) {
        if let Some(actors) = &actors {
            self.bank.insert_features(time, actors.context.clone());
        }
        self.pending.push_back((time, actors, item));
    }

    /// Whether no later keyframe can change the scores of the first.
    pub fn is_ready(&self) -> bool {
        let ends = self.pending.front().zip(self.pending.back());
        ends.is_some_and(|(first, last)| self.bank.is_complete(first.0, last.0))
    }

    /// The first keyframe and its scores, `[actors, actions]`. Call it when the queue
    /// [is ready](Self::is_ready), or after the video's last keyframe.
    pub fn pop(&mut self, head: &DetectionHead) -> Result<Option<(T, Vec<f32>)>> {
        let Some((time, actors, item)) = self.pending.pop_front() else { return Ok(None) };
        self.bank.evict_before(time);
        let logits = actors.map(|actors| head.classify(actors, &[self.bank.get_window(time)]));
        let scores =
            logits.map(|logits| read_finite_values(head.compute_scores(logits))).transpose()?;
        Ok(Some((item, scores.unwrap_or_default())))
    }
}
