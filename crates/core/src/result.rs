//! The result of action detection.

use serde::{Deserialize, Serialize};

use crate::{BoundingBox, LabelMap, Prediction, widen};

/// The people in a video at one time, and their actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keyframe {
    /// Seconds from the video's first frame.
    pub time: f64,
    /// The detected people; possibly none. In JSON this is `"people"`.
    #[serde(rename = "people")]
    pub actors: Vec<Actor>,
}

impl Keyframe {
    /// One prediction for each action of each actor, for csv output and frame-mAP.
    pub fn to_predictions(&self) -> Vec<Prediction> {
        let mut predictions = Vec::new();
        for actor in &self.actors {
            predictions
                .extend(actor.actions.iter().map(|action| action.to_prediction(actor.bounds)));
        }
        predictions
    }
}

/// One person on one keyframe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    /// The track id, numbered from 1 in each video.
    pub id: u64,
    /// The bounding box. In JSON this is `"box": [x1, y1, x2, y2]`.
    #[serde(rename = "box")]
    pub bounds: BoundingBox,
    /// The person detector's confidence, if available.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f32>,
    /// The scored actions. A model scores all of its actions, in label map order.
    pub actions: Vec<Action>,
}

impl Actor {
    /// An actor with no detector score.
    pub fn new(id: u64, bounds: BoundingBox, actions: Vec<Action>) -> Self {
        Self { id, bounds, score: None, actions }
    }

    /// The names and scores of the `count` highest-scored actions, in descending order.
    pub fn top(&self, count: usize) -> Vec<(&str, f32)> {
        let mut actions =
            Vec::from_iter(self.actions.iter().map(|action| (action.name.as_str(), action.score)));
        actions.sort_by(|a, b| b.1.total_cmp(&a.1));
        actions.truncate(count);
        actions
    }
}

/// A named action and its score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    /// The id in the model's label map, or 0 without one. JSON has only the name.
    #[serde(skip)]
    pub id: u32,
    /// The name in the model's label map.
    pub name: String,
    /// The confidence, from 0 to 1.
    pub score: f32,
}

impl Action {
    /// An action that belongs to no label map.
    pub fn new(name: impl Into<String>, score: f32) -> Self {
        Self { id: 0, name: name.into(), score }
    }

    /// Pairs each of `labels` with the score at its index.
    pub fn from_scores(labels: &LabelMap, scores: &[f32]) -> Vec<Self> {
        let pairs = labels.iter().zip(scores);
        pairs
            .map(|(label, &score)| Self { id: label.id, name: label.name.clone(), score })
            .collect()
    }

    /// This action as a prediction for the box `bounds`.
    pub fn to_prediction(&self, bounds: BoundingBox) -> Prediction {
        Prediction { bounds, action: self.id, score: widen(self.score) }
    }
}

/// A person detector's box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PersonDetection {
    /// The bounding box.
    pub bounds: BoundingBox,
    /// The detector's confidence, if it gives one.
    pub score: Option<f32>,
}

impl From<BoundingBox> for PersonDetection {
    fn from(bounds: BoundingBox) -> Self {
        Self { bounds, score: None }
    }
}
