//! Scoring detections against a split's annotations.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use sfmvit_annotations::{Annotation, Dataset, DatasetKind, Exclusions, Split};
use sfmvit_core::{BoundingBox, Detection, KeyframeId, LabelMap, Prediction};
use sfmvit_metrics::{CapacityChoice, Detections, Matches, Run, Summary, evaluate_tubes};
use sfmvit_pruning::{CapacityRange, sweep};

use crate::error::Result;
use crate::result::EvaluationResult;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum GroundTruthKind {
    /// Boxes on sparse keyframes.
    #[default]
    Keyframes,
    /// Actions with no boxes. A row's box is the whole frame.
    Spans,
    /// Boxes on every frame of each action.
    Tubes {
        /// The seconds between the ids of consecutive frames.
        frame_step: f64,
    },
}

/// The annotations that a split is scored against.
#[derive(Clone, Default)]
pub(crate) struct GroundTruth<'a> {
    /// Its name in reports.
    pub name: String,
    pub kind: GroundTruthKind,
    /// Whether frame-mAP ignores keyframes with no row, as the tube benchmarks do.
    pub ignores_unannotated: bool,
    pub rows: Cow<'a, [Annotation]>,
    pub empty_keyframes: BTreeSet<KeyframeId>,
    pub exclusions: Exclusions,
    /// The ids of videos that were skipped or belong to another shard.
    pub omitted_videos: HashSet<String>,
}

impl GroundTruth<'_> {
    /// The name and the scoring rule of `split`, with no rows yet.
    pub fn from_split(dataset: &Dataset, split: &Split) -> Self {
        let name = split.annotations.path.display().to_string();
        Self { name, ignores_unannotated: dataset.kind == DatasetKind::Tubes, ..Self::default() }
    }

    pub fn score_detections(
        &self,
        detections: Vec<Detection>,
        labels: &LabelMap,
        capacity_range: Option<CapacityRange>,
    ) -> Result<EvaluationResult> {
        let is_scored = |keyframe: &KeyframeId| !self.omitted_videos.contains(&*keyframe.video);
        let rows = Vec::from_iter(self.rows.iter().filter(|row| is_scored(&row.keyframe)).cloned());
        let empty_keyframes =
            self.empty_keyframes.iter().filter(|id| is_scored(id)).cloned().collect();
        let (mut by_keyframe, mut tubes, mut warnings) =
            (Detections::from_iter(detections.iter().cloned()), None, Vec::new());
        match self.kind {
            GroundTruthKind::Keyframes => {}
            GroundTruthKind::Spans => {
                by_keyframe = select_best_people(&detections);
                warnings.push("the labels have no boxes, so each keyframe gets the highest score of its people".into());
            }
            GroundTruthKind::Tubes { frame_step } => {
                tubes = Some(evaluate_tubes(&rows, frame_step, &by_keyframe, labels))
            }
        }
        let ignored = self.ignores_unannotated.then(|| {
            let annotated: HashSet<_> = rows.iter().map(|row| &row.keyframe).collect();
            by_keyframe.remove_unannotated(|keyframe| annotated.contains(keyframe))
        });
        let matches = Matches::with_empty_keyframes(
            &rows,
            &empty_keyframes,
            by_keyframe,
            labels,
            &self.exclusions,
        )?;
        let sweep = capacity_range.map(|capacities| sweep(&matches, capacities));
        let capacity = sweep.as_ref().map(|sweep| sweep.best_capacity);
        let mut evaluation = matches.evaluate(capacity);
        evaluation.unannotated_keyframes = ignored.unwrap_or(evaluation.unannotated_keyframes);
        let summary = Summary {
            ground_truth: self.name.clone(),
            run: Run {
                detections: "the model".into(),
                evaluation,
                unpruned_map: matches.evaluate(None).map,
                sweep,
                tubes,
            },
            compare: None,
            capacity_choice: match capacity {
                Some(_) => CapacityChoice::ScoredData,
                None => CapacityChoice::Unpruned,
            },
            warnings,
        };
        Ok(EvaluationResult::Detection { summary: Box::new(summary), detections })
    }
}

/// The highest score of each action on each keyframe, with the whole frame as its box.
fn select_best_people(detections: &[Detection]) -> Detections {
    let (mut sorted, mut seen) = (Vec::from_iter(detections), HashSet::new());
    sorted.sort();
    sorted.retain(|row| seen.insert((row.keyframe.clone(), row.prediction.action)));
    let cover_frame = |row: &Detection| Detection {
        keyframe: row.keyframe.clone(),
        prediction: Prediction { bounds: BoundingBox::FRAME, ..row.prediction },
    };
    sorted.into_iter().map(cover_frame).collect()
}
