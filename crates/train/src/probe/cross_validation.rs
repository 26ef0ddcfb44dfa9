//! Holding out whole videos, to calibrate a probe and to score it.

use std::collections::HashSet;

use burn::prelude::*;
use sfmvit_models::read_finite_values;

use super::examples::{Bag, Examples};
use super::fit::{Fitter, LinearProbe};
use crate::directory::{FOLD_COUNT, order_by_action};
use crate::error::Result;
use crate::event::{Event, EventCallback};

/// A probe for all of the training videos.
pub(super) struct ValidatedProbe {
    pub probe: LinearProbe,
    /// `None` if too few videos could be held out. The probe is then not calibrated.
    pub predictions: Option<HeldOutPredictions>,
}

pub(super) struct HeldOutPredictions {
    /// For each instance of a held-out video, its calibrated scores from a probe that was not trained
    /// on that video. It is empty for any other instance.
    pub scores: Vec<Vec<f32>>,
    /// The held-out videos with a class that no other fold has. Their scores say nothing about the
    /// final probe.
    pub unscorable_videos: HashSet<usize>,
}

/// Holds out `validation_videos` or, if there are none, each fold of the videos in turn.
pub(super) fn fit_and_validate(
    fitter: &Fitter,
    examples: &Examples,
    validation_videos: &HashSet<usize>,
    seed: u64,
    on_event: EventCallback,
) -> Result<ValidatedProbe> {
    let select_bags = |held_out: &HashSet<usize>| -> (Vec<&Bag>, Vec<&Bag>) {
        examples.bags.iter().partition(|bag| !held_out.contains(&bag.video_index))
    };
    on_event(Event::Progress("Fitting", 0.0));
    let probe = fitter.fit_probe(&select_bags(validation_videos).0);
    let folds = match validation_videos.is_empty() {
        true => divide_videos(examples, seed),
        false => vec![validation_videos.clone()],
    };

    let (mut instance_indices, mut logits, mut calibration_bags) =
        (Vec::new(), Vec::new(), Vec::new());
    let mut unscorable_videos = HashSet::new();
    for (count, held_out) in (1..).zip(&folds) {
        on_event(Event::Progress("Fitting", f64::from(count) / (folds.len() + 1) as f64));
        let (training_bags, held_out_bags) = select_bags(held_out);
        let fold_probe = validation_videos.is_empty().then(|| fitter.fit_probe(&training_bags));
        let is_held_out =
            |&index: &usize| held_out.contains(&examples.instances[index].video_index);
        let indices = Vec::from_iter((0..examples.instances.len()).filter(is_held_out));
        if indices.is_empty() {
            continue;
        }
        logits.push(fitter.compute_logits(fold_probe.as_ref().unwrap_or(&probe), &indices));
        instance_indices.extend(indices);
        let known: HashSet<_> = training_bags.iter().flat_map(|bag| list_classes(bag)).collect();
        for bag in held_out_bags {
            if list_classes(bag).all(|class| known.contains(&class)) {
                calibration_bags.push(bag);
            } else {
                unscorable_videos.insert(bag.video_index);
            }
        }
    }

    // Calibrating on one class would only push every score towards it.
    let classes: HashSet<_> = calibration_bags.iter().flat_map(|bag| list_classes(bag)).collect();
    if classes.len() < 2 {
        on_event(Event::Message(
            "warning: the held-out videos have too few actions, so the model is neither calibrated nor scored; label at least two videos of each action",
        ));
        return Ok(ValidatedProbe { probe, predictions: None });
    }
    let logits = Tensor::cat(logits, 0);
    let action_count = logits.dims()[1];
    let calibration =
        fitter.fit_calibration(&probe, logits.clone(), &instance_indices, &calibration_bags);
    let values =
        read_finite_values(fitter.compute_scores(&calibration, logits, &instance_indices))?;
    let mut scores = vec![Vec::new(); examples.instances.len()];
    for (index, row) in instance_indices.into_iter().zip(values.chunks(action_count)) {
        scores[index] = row.into();
    }
    let predictions = Some(HeldOutPredictions { scores, unscorable_videos });
    Ok(ValidatedProbe { probe: calibration.apply(probe), predictions })
}

/// The actions of `bag`, or `None` for the background.
fn list_classes(bag: &Bag) -> impl Iterator<Item = Option<usize>> {
    bag.actions.iter().copied().map(Some).chain(bag.actions.is_empty().then_some(None))
}

/// Stratified folds of video indices. There are none for a single video.
fn divide_videos(examples: &Examples, seed: u64) -> Vec<HashSet<usize>> {
    let videos = order_by_action(&examples.list_video_actions(), seed);
    let fold_count = if videos.len() > 1 { videos.len().min(FOLD_COUNT) } else { 0 };
    (0..fold_count)
        .map(|fold| videos[fold..].iter().copied().step_by(fold_count).collect())
        .collect()
}
