//! End to end: train a detector, evaluate it, sweep the capacity, and render its detections.
//!
//! ```sh
//! cargo run --example chaotic_world                            # a generated synthetic crowd
//! cargo run --example chaotic_world -- --data DIR [--model M]  # the real dataset
//! ```

use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;
use sfmvit::annotations::{BoxSettings, Dataset};
use sfmvit::files::AtomicFile;
use sfmvit::models::Preset;
use sfmvit::overlay::{Overlay, Style};
use sfmvit::pruning::CapacityRange;
use sfmvit::train::{BaseModel, Evaluator, Event, Trainer};
use sfmvit::{ActionDetector, Model, Precision, Video, report};
use sfmvit_synthetic::CrowdDataset;

#[derive(Parser)]
struct Args {
    /// Chaotic World's directory [default: generate a synthetic crowd in its layout]
    #[arg(long)]
    data: Option<PathBuf>,
    /// A preset to train, or a trained model to use as it is [default: sfmvit-tiny]
    #[arg(long)]
    model: Option<PathBuf>,
    /// A person detector's boxes for the test split [default: the dataset's own]
    #[arg(long)]
    boxes: Option<PathBuf>,
    /// The output directory. An existing run in it is resumed
    #[arg(long, default_value = "runs/chaotic-world")]
    out: PathBuf,
    #[arg(long, default_value_t = 0)]
    seed: u32,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let device = sfmvit::device("auto")?;
    let output_directory = args.out.join(format!(
        "{}-{}",
        if args.data.is_some() { "real" } else { "synthetic" },
        args.seed
    ));
    std::fs::create_dir_all(&output_directory)?;

    let data = args.data.clone().unwrap_or(output_directory.join("data"));
    if args.data.is_none() {
        println!(
            "Generating a synthetic crowd in Chaotic World's layout. Its scores say nothing about real video."
        );
        CrowdDataset { seed: args.seed.into(), ..CrowdDataset::default() }.write(&data)?;
    }

    // 1. Train, directly from the frames and the annotation files.
    let model_path = match args.model.map_or(Preset::SfmvitTiny.into(), BaseModel::from_name) {
        BaseModel::Pretrained(path) => path,
        preset => {
            let mut trainer = Trainer::new(preset, &data, output_directory.join("run"))
                .with_override("seed", args.seed);
            if args.data.is_none() {
                trainer = trainer.with_override("epochs", 6);
            }
            trainer.resume = true;
            trainer.run(&device, &mut |event| {
                if let Event::Epoch(epoch) = event {
                    println!(
                        "Epoch {:2}: loss {:.3} ({:.0} s)",
                        epoch.epoch, epoch.loss, epoch.seconds
                    );
                }
            })?;
            // `best` was selected on the test split, which would bias the scores below.
            output_directory.join("run/last")
        }
    };
    let model = Model::open(&model_path)?;

    // 2. Evaluate on held-out videos: with ground-truth boxes, then a detector's at each capacity.
    let mut evaluator = Evaluator::new(&data);
    println!(
        "Frame-mAP on ground-truth boxes: {:.3}",
        evaluator.run(&model, &device, &mut |_| ())?.score()
    );
    let candidates =
        [CrowdDataset::NOISY_BOXES_FILE, "bbox_test_1fps.pkl"].map(|name| data.join(name));
    let boxes = args
        .boxes
        .or(candidates.into_iter().find(|path| path.exists()))
        .context("pass a detector's boxes with --boxes")?;
    evaluator.boxes = Some((boxes, BoxSettings::default()));
    evaluator.sweep = Some(CapacityRange::up_to(if args.data.is_some() { 2200 } else { 30 }));
    let result = evaluator.run(&model, &device, &mut |_| ())?;
    let summary = result.summary().context("this dataset has no boxes")?;
    println!("With a detector's boxes:\n{}", report::summary_text(summary));
    AtomicFile::write(output_directory.join("report.html"), report::report_html(summary))?;

    // 3. Detect in one test video, as for any other video, and render the result.
    let dataset = Dataset::open(&data)?;
    let ground_truth =
        &dataset.held_out_split().context("the dataset has no test split")?.annotations;
    let video_path = dataset
        .video_path(&ground_truth.rows[0].keyframe.video)
        .context("the first test video is missing")?;
    let proposals = evaluator.read_proposals(&dataset)?.unwrap_or_default();
    let detector =
        ActionDetector::new(&model, &device, Precision::Auto)?.with_person_detector(proposals);
    let mut overlay = Overlay::create(
        Video::open(video_path)?,
        output_directory.join("actions.gif"),
        Style::default(),
    )?;
    let mut new_ids = 1..;
    for keyframe in detector.detect(Video::open(video_path)?) {
        let mut keyframe = keyframe?;
        if args.data.is_none() {
            // Each synthetic second has new people, so new ids prevent interpolation between boxes.
            for (actor, id) in keyframe.actors.iter_mut().zip(&mut new_ids) {
                actor.id = id;
            }
        }
        overlay.push(keyframe)?;
    }
    overlay.finish()?;

    println!("See report.html and actions.gif in {}", output_directory.display());
    println!("Use the model with --model {}", model_path.display());
    Ok(())
}
