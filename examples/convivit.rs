//! ConViViT learns, from scratch, classes that differ only in motion.
//!
//! ```sh
//! cargo run --example convivit
//! ```

use std::path::Path;

use sfmvit::ActionClassifier;
use sfmvit::models::Preset;
use sfmvit::train::{Event, Trainer};
use sfmvit::video::Indexed;
use sfmvit_synthetic::MotionDataset;

fn main() -> anyhow::Result<()> {
    let (output_directory, device) = (Path::new("runs/convivit"), sfmvit::device("auto")?);
    println!("Generating synthetic clips of a shape that rises, falls, slides or pulses.");
    MotionDataset::default().write_classes(output_directory.join("data"))?;

    let mut trainer = Trainer::new(
        Preset::ConvivitTiny,
        output_directory.join("data"),
        output_directory.join("run"),
    );
    trainer.resume = true;
    trainer.run(&device, &mut |event| {
        if let Event::Epoch(epoch) = event {
            let top1 = 100.0 * epoch.score.unwrap_or_default();
            println!(
                "Epoch {:2}: loss {:.3}, top-1 on held-output_directory clips {top1:.0}%",
                epoch.epoch, epoch.loss
            );
        }
    })?;

    let classifier = ActionClassifier::load(output_directory.join("run/last"), &device)?;
    for clip in output_directory.join("data/test/up").read_dir()?.take(1) {
        let video = Indexed::open(clip?.path(), 25.0)?;
        println!("A rising shape: {:?}", classifier.classify(&video)?);
        classifier.explain(&video)?.write_png(output_directory.join("explained.png"))?;
    }
    println!("See explained.png and run/report.html in {}", output_directory.display());
    Ok(())
}
