//! The probe's training examples.

use std::collections::BTreeSet;

use sfmvit_core::BoundingBox;
use sfmvit_inference::{CropEncoder, read_uniform_clip};
use sfmvit_models::ProbeHead;
use sfmvit_models::views::{Crop, Views};
use sfmvit_video::Indexed;

use crate::directory::VideoActions;
use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};
use crate::prefetch::prefetch;
use crate::task::{ClassificationTask, ClipSample};

/// The head's input for one person on one keyframe, or for one clip.
pub(super) struct Instance {
    pub video_index: usize,
    pub descriptor: Vec<f32>,
    pub gate_inputs: [f32; ProbeHead::GATE_INPUT_COUNT],
}

/// Instances with one label, as in multiple-instance learning: each of `actions` is that of at least
/// one instance, and no instance has another. An annotated box or a clip is a bag of one.
pub(super) struct Bag {
    pub video_index: usize,
    pub instance_indices: Vec<usize>,
    pub actions: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Examples {
    pub instances: Vec<Instance>,
    pub bags: Vec<Bag>,
}

impl Examples {
    /// Appends `instance`, and returns its index.
    pub fn add_instance(&mut self, instance: Instance) -> usize {
        self.instances.push(instance);
        self.instances.len() - 1
    }

    /// Appends a bag, unless it has no instance.
    pub fn add_bag(&mut self, instance_indices: Vec<usize>, actions: &[usize]) {
        if let Some(&first) = instance_indices.first() {
            let actions = Vec::from_iter(BTreeSet::from_iter(actions.iter().copied()));
            self.bags.push(Bag {
                video_index: self.instances[first].video_index,
                instance_indices,
                actions,
            });
        }
    }

    pub fn list_video_actions(&self) -> VideoActions<usize> {
        let mut videos = VideoActions::new();
        for bag in &self.bags {
            videos.entry(bag.video_index).or_default().extend(&bag.actions);
        }
        videos
    }

    /// Appends a bag for each clip of `task`.
    pub fn add_clips(
        &mut self,
        task: &ClassificationTask,
        encoder: &CropEncoder,
        videos: &[Indexed],
        on_event: EventCallback,
    ) -> Result<()> {
        let read_clip = |sample: &ClipSample| {
            let frames = read_uniform_clip(
                &videos[sample.video_index],
                &sample.span,
                &task.config.sampling,
            )?;
            let crop = Views::ONE.get_crops(task.config, frames[0].size())[0];
            Ok::<_, Error>(Crop::apply(crop, &frames)?)
        };
        let gate_inputs = ProbeHead::compute_gate_inputs(&[BoundingBox::FRAME])[0];
        prefetch(task.samples.iter().map(read_clip), |clips| {
            for ((count, sample), frames) in (1..).zip(&task.samples).zip(clips) {
                let (video_index, descriptor) =
                    (sample.video_index, encoder.describe_crop(frames?)?);
                let index = self.add_instance(Instance { video_index, descriptor, gate_inputs });
                self.add_bag(vec![index], &[sample.class]);
                on_event(Event::Progress(
                    "Embedding",
                    f64::from(count) / task.samples.len() as f64,
                ));
            }
            Ok(())
        })
    }
}
