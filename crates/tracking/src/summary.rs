//! Merges per-keyframe actions into time spans.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Keyframe, OutOfOrder};

/// A time interval in which one person performs one action continuously.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// The person's id.
    pub id: u64,
    /// The action's name.
    pub action: String,
    /// The time of the span's first keyframe, in seconds.
    pub start: f64,
    /// The time of the span's last keyframe, in seconds.
    pub end: f64,
    /// The action's mean score over the span's keyframes.
    pub score: f32,
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [start, end] = [self.start, self.end].map(|time| (time * 1e3).round() / 1e3);
        write!(f, "person {}: {} ", self.id, self.action)?;
        if start == end {
            write!(f, "at {start} s")?;
        } else {
            write!(f, "from {start} s to {end} s")?;
        }
        write!(f, " ({:.2})", self.score)
    }
}

/// Merges keyframes into [`Span`]s, and returns each span once it has ended.
#[derive(Debug, Clone)]
pub struct Summary {
    max_gap: f64,
    threshold: f32,
    /// Keyed by track id and action name.
    open_spans: BTreeMap<(u64, String), OpenSpan>,
    last_time: f64,
}

#[derive(Debug, Clone)]
struct OpenSpan {
    start: f64,
    end: f64,
    score_sum: f64,
    keyframe_count: u32,
}

impl Summary {
    /// Creates a summary of the actions with a score of at least `threshold`, for a nominal
    /// keyframe `interval` in seconds. A span ends at a gap of more than 1.5 × max(`interval`, 1)
    /// seconds.
    pub fn new(interval: f64, threshold: f32) -> Self {
        Self {
            max_gap: 1.5 * interval.max(1.0),
            threshold,
            open_spans: BTreeMap::new(),
            last_time: 0.0,
        }
    }

    /// Adds the next keyframe, and returns the spans that ended before it.
    pub fn update(&mut self, keyframe: &Keyframe) -> Result<Vec<Span>, OutOfOrder> {
        let time = keyframe.time;
        OutOfOrder::check_time(self.last_time, time)?;
        self.last_time = time;
        let has_ended = |_: &_, span: &mut OpenSpan| time - span.end > self.max_gap;
        let ended_spans = close_spans(self.open_spans.extract_if(.., has_ended));
        for actor in &keyframe.actors {
            for action in actor.actions.iter().filter(|action| action.score >= self.threshold) {
                let key = (actor.id, action.name.clone());
                let span = self.open_spans.entry(key).or_insert(OpenSpan {
                    start: time,
                    end: time,
                    score_sum: 0.0,
                    keyframe_count: 0,
                });
                span.end = time;
                span.score_sum += f64::from(action.score);
                span.keyframe_count += 1;
            }
        }
        Ok(ended_spans)
    }

    /// Returns the spans that are still open at the end of the video.
    pub fn finish(self) -> Vec<Span> {
        close_spans(self.open_spans.into_iter())
    }
}

fn close_spans(open_spans: impl Iterator<Item = ((u64, String), OpenSpan)>) -> Vec<Span> {
    let close_span = |((id, action), span): (_, OpenSpan)| Span {
        id,
        action,
        start: span.start,
        end: span.end,
        score: (span.score_sum / f64::from(span.keyframe_count)) as f32,
    };
    open_spans.map(close_span).collect()
}
