//! Timing models.

use std::time::Instant;

use burn::prelude::*;
use sfmvit_acar_head::Corners;
use sfmvit_models::{DetectionHead, Model, PooledHead, compute_frame_features, read_finite_values};
use sfmvit_ops::{Precision, random};
use sfmvit_video::Frame;

use crate::DetrPersonDetector;
use crate::Result;

/// What to time a model on. Clips are noise.
#[derive(Clone, Debug)]
pub struct Benchmark {
    /// Where it runs.
    pub device: Device,
    /// The format of the matmuls.
    pub precision: Precision,
    /// Clips in a pass.
    pub batch_size: usize,
    /// Boxes on each clip.
    pub actor_count: usize,
    /// Passes to time. One warm-up pass precedes them.
    pub run_count: usize,
}

/// How long a model takes.
#[derive(Clone, Debug)]
pub struct Timing {
    /// Seconds to read and prepare its weights.
    pub load_seconds: f64,
    /// Seconds for each pass, from fastest to slowest. There is at least one.
    pub run_seconds: Vec<f64>,
}

impl Timing {
    /// The median of the runs.
    pub fn median(&self) -> f64 {
        self.run_seconds[(self.run_seconds.len() - 1) / 2]
            .midpoint(self.run_seconds[self.run_seconds.len() / 2])
    }
}

type Pass = Box<dyn FnMut() -> Result<()>>;

impl Benchmark {
    /// From clips to logits on the host. `progress` receives the completed fraction of the passes.
    pub fn time_inference(&self, model: Model, progress: impl Fn(f64)) -> Result<Timing> {
        let (clips, boxes) = self.create_input(&model);
        self.time_passes(progress, move || {
            Ok(if model.config().head.embeds_crops() {
                let backbones = model.load_backbones(&self.device, self.precision)?;
                let crops = clips.repeat_dim(0, self.actor_count.max(1));
                Box::new(move || {
                    Ok(read_finite_values(compute_frame_features(&backbones, &crops)).map(drop)?)
                })
            } else if model.config().head.is_detection() {
                let network = model.load_prepared::<DetectionHead>(&self.device, self.precision)?;
                Box::new(move || {
                    Ok(read_finite_values(network.forward(clips.clone(), &boxes)).map(drop)?)
                })
            } else {
                let network = model.load_prepared::<PooledHead>(&self.device, self.precision)?;
                Box::new(move || Ok(read_finite_values(network.forward(clips.clone())).map(drop)?))
            })
        })
    }

    /// A training step under the model's default recipe, optimiser included, with no cache.
    #[cfg(feature = "train")]
    pub fn time_training(&self, model: Model, progress: impl Fn(f64)) -> Result<Timing> {
        let (clips, boxes) = self.create_input(&model);
        self.time_passes(progress, move || {
            let mut step =
                sfmvit_train::create_benchmark_step(&model, self.precision, clips, boxes)?;
            Ok(Box::new(move || Ok(step()?)))
        })
    }

    /// The published DETR, from a frame of 1333 × 750 to people.
    pub fn time_detr(&self, progress: impl Fn(f64)) -> Result<Timing> {
        let frame = Frame::new(
            1333,
            750,
            (0..1333 * 750 * 3_u32)
                .map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8)
                .collect(),
        )?;
        self.time_passes(progress, || {
            let detr = DetrPersonDetector::download(&self.device, self.precision)?;
            Ok(Box::new(move || Ok(detr.detect(&frame).map(drop)?)))
        })
    }

    fn create_input(&self, model: &Model) -> (Tensor<5>, Vec<Vec<Corners>>) {
        let ([frames, height, width], batch) =
            (model.config().get_clip_shape(), self.batch_size.max(1));
        let get_left = |actor: usize| (actor * 7 % 12) as f32 / 20.0;
        let boxes = (0..self.actor_count.max(1))
            .map(|actor| [get_left(actor), 0.1, get_left(actor) + 0.3, 0.9]);
        (
            random::uniform([batch, frames, height, width, 3], 0.5, &self.device).val() + 0.5,
            vec![boxes.collect(); batch],
        )
    }

    fn time_passes(
        &self,
        progress: impl Fn(f64),
        load: impl FnOnce() -> Result<Pass>,
    ) -> Result<Timing> {
        let start = Instant::now();
        let mut pass = load()?;
        let (load_seconds, pass_count) = (start.elapsed().as_secs_f64(), self.run_count.max(1) + 1);
        let mut run_seconds = Vec::new();
        for index in 0..pass_count {
            let start = Instant::now();
            pass()?;
            if index > 0 {
                run_seconds.push(start.elapsed().as_secs_f64());
            }
            progress((index + 1) as f64 / pass_count as f64);
        }
        run_seconds.sort_by(f64::total_cmp);
        Ok(Timing { load_seconds, run_seconds })
    }
}
