//! From annotated keyframes and a person detector's boxes to examples.
//!
//! The probe trains on the detector's boxes, as those are what it scores later. An annotated box
//! is used where the detector misses its person.

use std::collections::HashSet;

use sfmvit_core::{BoundingBox, Detection, KeyframeId, Label, LabelMap, Prediction, widen};
use sfmvit_inference::{CropEncoder, PersonClip};
use sfmvit_metrics::IOU_THRESHOLD;
use sfmvit_models::ProbeHead;
use sfmvit_video::Indexed;

use super::examples::{Examples, Instance};
use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};
use crate::prefetch::prefetch;
use crate::task::{KeyframeSample, estimate_sample_interval};

/// A detection is a bystander if its IoU with every annotated box is below this.
const MAX_BYSTANDER_IOU: f64 = 0.3;

/// A box on a held-out keyframe, for the scores that training reports.
pub(super) struct ScoredBox {
    pub keyframe: KeyframeId,
    pub bounds: BoundingBox,
    pub instance_index: usize,
}

impl ScoredBox {
    /// A row for each of `labels`. `scores` has those of every instance.
    pub fn list_detections(&self, labels: &LabelMap, scores: &[Vec<f32>]) -> Vec<Detection> {
        let create_row = |(label, &score): (&Label, &f32)| Detection {
            keyframe: self.keyframe.clone(),
            prediction: Prediction { bounds: self.bounds, action: label.id, score: widen(score) },
        };
        labels.iter().zip(&scores[self.instance_index]).map(create_row).collect()
    }
}

/// How one keyframe's boxes, the detected or the annotated ones, enter the examples.
#[derive(Debug, Default, PartialEq)]
struct Selection {
    boxes: Vec<BoundingBox>,
    /// Each bag's indices into `boxes`, and its actions.
    bags: Vec<(Vec<usize>, Vec<usize>)>,
}

pub(super) struct PeopleCollector<'a> {
    pub encoder: &'a CropEncoder,
    pub videos: &'a [Indexed],
    /// Whether the annotations have boxes. Otherwise a sample's one box has the keyframe's actions.
    pub has_boxes: bool,
    /// The videos in which every box is embedded, so that they can be scored.
    pub scored_videos: &'a HashSet<usize>,
}

#[derive(Default)]
pub(super) struct CollectedPeople {
    pub examples: Examples,
    pub detected_boxes: Vec<ScoredBox>,
    pub annotated_boxes: Vec<ScoredBox>,
    /// The annotated people or, without boxes, the keyframes with an action.
    pub actor_count: usize,
    /// Those of them that the detector misses.
    pub missed_count: usize,
}

impl PeopleCollector<'_> {
    /// `detections` has the detector's boxes for each of `samples`.
    pub fn collect_people(
        &self,
        samples: &[KeyframeSample],
        detections: Vec<Vec<BoundingBox>>,
        on_event: EventCallback,
    ) -> Result<CollectedPeople> {
        let (mut people, mut detections, mut sample_count) =
            (CollectedPeople::default(), detections.into_iter(), 0);
        for video_samples in samples.chunk_by(|a, b| a.video_index == b.video_index) {
            let is_scored = self.scored_videos.contains(&video_samples[0].video_index);
            let (mut detected, mut annotated) = (Vec::new(), Vec::new());
            for (sample, boxes) in video_samples.iter().zip(&mut detections) {
                if self.has_boxes {
                    let (selection, missed) = match_boxes(sample, boxes);
                    people.actor_count += sample.boxes.len();
                    people.missed_count += missed.bags.len();
                    detected.push(selection);
                    annotated.push(missed);
                } else {
                    let actions = &sample.boxes[0].actions;
                    people.actor_count += usize::from(!actions.is_empty());
                    people.missed_count += usize::from(!actions.is_empty() && boxes.is_empty());
                    detected.push(group_boxes(actions, boxes));
                }
            }
            let on_keyframe = &mut || {
                sample_count += 1;
                on_event(Event::Progress(
                    "Embedding",
                    f64::from(sample_count) / samples.len() as f64,
                ));
            };
            let examples = &mut people.examples;
            people.detected_boxes.extend(self.embed_boxes(
                video_samples,
                &detected,
                is_scored,
                examples,
                on_keyframe,
            )?);
            people.annotated_boxes.extend(self.embed_boxes(
                video_samples,
                &annotated,
                is_scored,
                examples,
                &mut || (),
            )?);
        }
        Ok(people)
    }

    /// Adds one video's `selections` to `examples`. If `is_scored`, it returns all of their boxes.
    fn embed_boxes(
        &self,
        samples: &[KeyframeSample],
        selections: &[Selection],
        is_scored: bool,
        examples: &mut Examples,
        on_keyframe: &mut dyn FnMut(),
    ) -> Result<Vec<ScoredBox>> {
        let (video_index, video) = (samples[0].video_index, &self.videos[samples[0].video_index]);
        let sampling = self.encoder.get_sampling(video.size());
        let list_embedded = |selection: &Selection| -> Vec<usize> {
            let is_in_bag =
                |index: &usize| selection.bags.iter().any(|(bag, _)| bag.contains(index));
            (0..selection.boxes.len()).filter(|index| is_scored || is_in_bag(index)).collect()
        };
        let read_clip = |(sample, selection): (&KeyframeSample, &Selection)| {
            let (indices, boxes) = (list_embedded(selection), selection.boxes.iter().copied());
            let clip = match indices.is_empty() {
                true => PersonClip {
                    time: sample.seconds,
                    frames: Vec::new(),
                    people: boxes.map(Into::into).collect(),
                },
                false => sample.read_clip(video, &sampling, boxes)?,
            };
            Ok::<_, Error>((clip, indices))
        };
        let descriptors = prefetch(samples.iter().zip(selections).map(read_clip), |clips| {
            self.encoder.describe_people(
                clips.inspect(|_| on_keyframe()),
                estimate_sample_interval(samples),
            )
        })?;

        let mut scored_boxes = Vec::new();
        for ((sample, selection), descriptors) in samples.iter().zip(selections).zip(descriptors) {
            let gate_inputs = ProbeHead::compute_gate_inputs(&selection.boxes);
            let mut instance_indices = vec![0; selection.boxes.len()];
            for (index, descriptor) in list_embedded(selection).into_iter().zip(descriptors) {
                let instance_index = examples.add_instance(Instance {
                    video_index,
                    descriptor,
                    gate_inputs: gate_inputs[index],
                });
                instance_indices[index] = instance_index;
                if is_scored {
                    let (keyframe, bounds) = (sample.keyframe.clone(), selection.boxes[index]);
                    scored_boxes.push(ScoredBox { keyframe, bounds, instance_index });
                }
            }
            for (bag, actions) in &selection.bags {
                examples
                    .add_bag(bag.iter().map(|&index| instance_indices[index]).collect(), actions);
            }
        }
        Ok(scored_boxes)
    }
}

/// A bag without actions for each of the `count` largest `candidates`. Embedding a whole crowd would
/// take most of the time, and the largest are the most like an actor.
fn select_bystanders(
    boxes: &[BoundingBox],
    mut candidates: Vec<usize>,
    count: usize,
) -> impl Iterator<Item = (Vec<usize>, Vec<usize>)> + use<> {
    candidates.sort_by(|&a, &b| boxes[b].compute_area().total_cmp(&boxes[a].compute_area()));
    candidates.into_iter().take(count).map(|index| (vec![index], Vec::new()))
}

/// For a keyframe of a time span, which does not say who acts.
fn group_boxes(actions: &[usize], boxes: Vec<BoundingBox>) -> Selection {
    let indices = Vec::from_iter(0..boxes.len());
    let bags = match actions {
        [] => select_bystanders(&boxes, indices, 3).collect(),
        _ => vec![(indices, actions.to_vec())],
    };
    Selection { boxes, bags }
}

/// Gives each annotated person's actions to their best detection. It returns the detections, and
/// the annotated boxes with a bag for each person who has none.
fn match_boxes(sample: &KeyframeSample, boxes: Vec<BoundingBox>) -> (Selection, Selection) {
    let (mut bags, mut missed_bags) = (Vec::<(Vec<usize>, _)>::new(), Vec::new());
    for (person_index, person) in sample.boxes.iter().enumerate() {
        let get_iou = |index: &usize| boxes[*index].iou(&person.bounds);
        let unmatched =
            (0..boxes.len()).filter(|index| bags.iter().all(|(bag, _)| bag[0] != *index));
        let best = unmatched.max_by(|a, b| get_iou(a).total_cmp(&get_iou(b)));
        match best.filter(|index| get_iou(index) >= IOU_THRESHOLD) {
            Some(index) => bags.push((vec![index], person.actions.clone())),
            None => missed_bags.push((vec![person_index], person.actions.clone())),
        }
    }
    let is_bystander = |index: &usize| {
        sample.iter_bounds().all(|bounds| bounds.iou(&boxes[*index]) < MAX_BYSTANDER_IOU)
    };
    let bystanders = (0..boxes.len()).filter(is_bystander).collect();
    bags.extend(select_bystanders(&boxes, bystanders, sample.boxes.len().max(1)));
    (
        Selection { boxes, bags },
        Selection { boxes: sample.iter_bounds().collect(), bags: missed_bags },
    )
}

#[test]
fn match_boxes_labels_best_detections_and_largest_bystanders() {
    let create_box =
        |left: f64, width: f64| BoundingBox::new(left, 0.0, left + width, 1.0).unwrap();
    let create_person =
        |left, action| crate::LabeledBox { bounds: create_box(left, 0.2), actions: vec![action] };
    let sample = KeyframeSample {
        keyframe: KeyframeId::new("street", 0.0).unwrap(),
        seconds: 0.0,
        video_index: 0,
        frame_numbers: Vec::new(),
        boxes: vec![create_person(0.0, 4), create_person(0.8, 5)],
    };
    // A duplicate of the first person, their best box, and three bystanders.
    let boxes = [(0.0, 0.15), (0.0, 0.19), (0.3, 0.05), (0.4, 0.15), (0.6, 0.1)];
    let (detected, missed) =
        match_boxes(&sample, boxes.map(|(left, width)| create_box(left, width)).into());
    assert_eq!(detected.bags, [(vec![1], vec![4]), (vec![3], vec![]), (vec![4], vec![])]);
    assert_eq!(missed.bags, [(vec![1], vec![5])]);
}
