//! Training a linear probe on an open-vocabulary model.

use std::path::Path;

use anyhow::ensure;
use sfmvit::Model;
use sfmvit::annotations::read_label_map;
use sfmvit::train::{HeldOutScores, ProbeResult, ProbeTrainer};

use super::Args;
use crate::options::open_cache;
use crate::progress::ProgressReporter;
use crate::terminal::{print_json, print_line};

pub fn run(args: Args, base_model: Model) -> anyhow::Result<()> {
    ensure!(
        args.epochs.is_none() && args.config.is_none() && !args.mpi,
        "--epochs, --config and --mpi do not apply to a linear probe; to train a whole network, pass a preset such as --model sfmvit-small"
    );
    let (device, precision) = args.device.open_device()?;
    let mut trainer = ProbeTrainer::new(base_model, &args.data.data, &args.out);
    trainer.settings.data = args.data.to_settings();
    trainer.settings.data.shot_count = args.shots.map(|count| count as usize);
    trainer.settings.seed = args.seed.unwrap_or(0).into();
    trainer.settings.per_person = args.per_person;
    trainer.settings.keyframe_interval = args.detector.get_interval();
    trainer.phrases = args.labels.as_ref().map(read_label_map).transpose()?;
    trainer.cache = open_cache();
    trainer.detector = args.detector.open_selected_detector(
        &device,
        precision,
        args.yolo_class,
        trainer.cache.as_ref(),
    )?;
    (trainer.resume, trainer.precision) = (args.resume, precision);

    let mut reporter = ProgressReporter::default();
    let result = trainer.run(&device, &mut |event| reporter.report_event(event))?;
    drop(reporter);
    if args.json { print_json(&result.to_json()) } else { print_result(&result, &args.out) }
}

fn print_result(result: &ProbeResult, run_directory: &Path) -> anyhow::Result<()> {
    let format_percent = |fraction: f64| format!("{:.2}%", 100.0 * fraction);
    print_line(format!(
        "Training videos: {}; actions: {}",
        result.video_count,
        result.labels.len()
    ))?;
    if let Some(HeldOutScores { split_name, video_count, pipeline, ground_truth_boxes }) =
        &result.held_out
    {
        let score = format_percent(pipeline.score());
        let figures = match ground_truth_boxes {
            _ if pipeline.accuracy().is_some() => format!("top-1 {score}"),
            Some(boxes) => format!(
                "frame-mAP {score} with the person detector, {} on the ground-truth boxes",
                format_percent(boxes.score())
            ),
            None => format!("keyframe mAP {score} with the person detector"),
        };
        print_line(format!("Held out ({split_name}; videos: {video_count}): {figures}"))?;
    }
    if let Some(recall) = result.person_recall {
        print_line(format!("The person detector finds {} of the actors", format_percent(recall)))?;
    }
    print_line(format!("Use it with --model {}", run_directory.display()))
}
