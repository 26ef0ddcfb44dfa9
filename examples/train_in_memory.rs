//! Trains a classifier on frames that are generated in memory, and then loads and uses it.
//!
//! ```sh
//! cargo run --example train_in_memory
//! ```

use sfmvit::models::Preset;
use sfmvit::train::{Dataset, DynError, Event, Rng, Sample, Splits, Target, Trainer};
use sfmvit::{ActionClassifier, Frame};

const SIDE: usize = 96;

/// Clips of a white square that moves up (class 0) or down (class 1).
struct MovingSquares {
    sample_count: usize,
    seed: u64,
}

impl Dataset for MovingSquares {
    fn len(&self) -> usize {
        self.sample_count
    }

    fn get(&self, index: usize) -> Result<Sample, DynError> {
        let mut rng = Rng::with_seed(self.seed + index as u64);
        let (class, left, top) = (index % 2, rng.usize(..72), rng.usize(..30));
        let mut frames = Vec::new();
        // `sfmvit-tiny` takes clips of 8 frames.
        for time in 0..8 {
            let y = top + 6 * if class == 0 { 7 - time } else { time };
            let mut pixels = vec![64; SIDE * SIDE * 3];
            for row in y..y + 24 {
                pixels[(row * SIDE + left) * 3..][..24 * 3].fill(255);
            }
            frames.push(Frame::new(SIDE as u32, SIDE as u32, pixels)?);
        }
        Ok(Sample { frames, target: Target::Class(class) })
    }
}

/// A custom transform that scales the brightness of the whole clip.
fn jitter_brightness(mut sample: Sample, rng: &mut Rng) -> Result<Sample, DynError> {
    let gain = 0.8 + 0.4 * rng.f32();
    for frame in &mut sample.frames {
        let pixels = frame.pixels().iter().map(|&value| (f32::from(value) * gain) as u8);
        *frame = Frame::new(frame.width(), frame.height(), pixels.collect())?;
    }
    Ok(sample)
}

fn main() -> Result<(), DynError> {
    let (output_directory, device) = ("runs/in-memory", sfmvit::device("auto")?);
    let splits = Splits::new(["up", "down"], MovingSquares { sample_count: 32, seed: 0 })
        .with_validation(MovingSquares { sample_count: 16, seed: 1000 });

    let mut trainer = Trainer::new(Preset::SfmvitTiny, splits, output_directory);
    trainer.resume = true;
    let mut settings = trainer.get_default_settings()?;
    settings.epochs = 8;
    settings.schedule.learning_rate = 2e-3;
    settings.augmentation.horizontal_flip = true;
    trainer.with_settings(settings).with_transform(jitter_brightness).run(
        &device,
        &mut |event| {
            if let Event::Epoch(record) = event {
                let top1 = 100.0 * record.score.unwrap_or_default();
                println!(
                    "Epoch {}: loss {:.3}, validation top-1 {top1:.0}%",
                    record.epoch, record.loss
                );
            }
        },
    )?;

    // The trainer saved the best epoch's model in the output directory.
    let classifier = ActionClassifier::load(output_directory, &device)?;
    let new_clip = MovingSquares { sample_count: 1, seed: 2000 }.get(0)?;
    println!("A new square that moves up: {:?}", classifier.score(&new_clip.frames)?);
    Ok(())
}
