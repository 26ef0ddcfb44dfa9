//! Splitting an epoch into optimiser steps, and a step into micro-batches.

use fastrand::Rng;

use crate::error::Result;
use crate::frame_source::View;
use crate::loader::DataLoader;
use crate::settings::Settings;
use crate::task::{Task, TrainingSample};

/// Clips of one size that go through the network together.
pub(crate) struct MicroBatch {
    /// Empty if the step has no work for this rank.
    pub samples: Vec<TrainingSample>,
    /// The number of loss terms in the whole step, on all ranks, before the user's transforms.
    pub loss_term_count: usize,
    /// The index among the step's micro-batches, on all ranks.
    pub index: usize,
    /// Whether it is this rank's last in the step.
    pub is_last_in_step: bool,
}

/// The micro-batches of one epoch, for one rank.
pub(crate) struct EpochSampler<'a, T> {
    pub task: &'a T,
    pub loader: &'a DataLoader<'a>,
    pub settings: &'a Settings,
    pub epoch: usize,
    pub step_count: usize,
    pub rank: usize,
    pub world_size: usize,
}

impl<T: Task> EpochSampler<'_, T> {
    pub fn iter_micro_batches(
        &self,
        first_step: usize,
    ) -> impl Iterator<Item = Result<(Vec<View>, MicroBatch)>> + Send {
        let (seed, epoch) = (self.settings.seed, self.epoch as u64);
        let sample_count = self.task.sample_count();
        let mut order: Vec<usize> = (0..sample_count).collect();
        derive_rng(&[seed, epoch, u64::MAX]).shuffle(&mut order);
        (first_step..self.step_count).flat_map(move |step| {
            // Steps are balanced, so that the last does not take batch statistics from a few clips.
            let [start, end] = [step, step + 1].map(|step| step * sample_count / self.step_count);
            let mut rng = derive_rng(&[seed, epoch, step as u64]);
            match self.sample_step(&order[start..end], &mut rng) {
                Ok(micro_batches) => micro_batches.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            }
        })
    }

    /// Every rank samples the whole step, and keeps every `world_size`th micro-batch.
    fn sample_step(
        &self,
        indices: &[usize],
        rng: &mut Rng,
    ) -> Result<Vec<(Vec<View>, MicroBatch)>> {
        let Self { task, loader, settings, rank, world_size, .. } = *self;
        let loss_term_count = indices.iter().map(|&index| task.count_loss_terms(index)).sum();
        let samples = indices.iter().map(|&index| self.sample_augmented(index, rng));
        let mut samples = samples.collect::<Result<Vec<_>>>()?;
        samples.sort_by_key(|(view, _)| loader.get_size_key(view));

        let max_size = settings.micro_batch_size.min(indices.len().div_ceil(world_size));
        let groups =
            samples.chunk_by(|a, b| loader.get_size_key(&a.0) == loader.get_size_key(&b.0));
        let mut sizes =
            Vec::from_iter(groups.flat_map(|group| split_evenly(group.len(), max_size)));
        let batch_count = sizes.len().max(world_size);
        sizes.resize(batch_count, 0);

        let (mut remaining, mut micro_batches) = (samples.into_iter(), Vec::new());
        for (index, size) in sizes.into_iter().enumerate() {
            let (views, samples) = remaining.by_ref().take(size).unzip();
            if index % world_size == rank {
                let is_last_in_step = index + world_size >= batch_count;
                let batch = MicroBatch { samples, loss_term_count, index, is_last_in_step };
                micro_batches.push((views, batch));
            }
        }
        Ok(micro_batches)
    }

    fn sample_augmented(&self, index: usize, rng: &mut Rng) -> Result<(View, TrainingSample)> {
        let Self { task, loader, settings, epoch, .. } = *self;
        let mut view = task.sample_view(index, loader.source, settings, rng)?;
        view.flip = settings.augmentation.sample_flip(rng);

        // Boxes are jittered later, after the user's transforms, with the values that are skipped here.
        let (target, jitter_rng) = (task.get_target(index), rng.clone());
        for person in target.boxes() {
            settings.augmentation.augment_box(&person.bounds, view.flip, rng);
        }
        if !loader.transforms.is_empty() {
            // The fourth key separates this stream from that of the step.
            let transform_rng = derive_rng(&[settings.seed, epoch as u64, index as u64, 0]);
            view.transform_input = Some((target.clone(), transform_rng));
        }
        let sample = TrainingSample { index, target, flip: view.flip, jitter_rng };
        Ok((view, sample))
    }
}

/// Returns the sizes of the fewest micro-batches of at most `max_size`. They are as equal as
/// possible, since each has its own batch statistics.
fn split_evenly(clip_count: usize, max_size: usize) -> impl Iterator<Item = usize> {
    let count = clip_count.div_ceil(max_size);
    (0..count).map(move |index| clip_count / count + usize::from(index < clip_count % count))
}

/// Returns a generator that depends only on `keys`.
pub(crate) fn derive_rng(keys: &[u64]) -> Rng {
    Rng::with_seed(keys.iter().fold(0, |seed, key| Rng::with_seed(seed ^ key).u64(..)))
}

#[test]
fn split_evenly_balances_micro_batches() {
    let split = |clip_count, max_size| Vec::from_iter(split_evenly(clip_count, max_size));
    assert_eq!([split(10, 8), split(8, 8), split(7, 3)], [vec![5, 5], vec![8], vec![3, 2, 2]]);
}
