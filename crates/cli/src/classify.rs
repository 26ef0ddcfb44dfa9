//! `sfmvit classify`: video classification.

use std::path::PathBuf;

use anyhow::ensure;
use serde_json::{Value, json};
use sfmvit::video::Indexed;
use sfmvit::{ActionClassifier, Scores, widen};

use crate::destination::{Content, Destinations};
use crate::options::{self, ActionArgs, DeviceArgs, ModelArgs, ViewArgs};
use crate::terminal::{self, sanitize_text};
use crate::videos::VideoArgs;

/// Classify the action in each video
#[derive(clap::Args)]
#[command(mut_arg("model", crate::models::set_default_model))]
pub struct Args {
    #[command(flatten)]
    videos: VideoArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    actions: ActionArgs,
    /// The number of labels to show
    #[arg(long, value_name = "N", default_value = "5")]
    top: std::num::NonZeroUsize,
    /// Print a timeline, with one clip at this interval
    #[arg(long, value_name = "SECONDS", value_parser = options::parse_positive)]
    every: Option<f64>,
    #[command(flatten)]
    views: ViewArgs,
    /// Draw a ConViViT model's activation and attention maps
    #[arg(long, value_name = "OUT.png")]
    explain: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let video_paths = args.videos.list_videos()?;
    Destinations::default()
        .with_inputs(args.model.iter_paths())
        .with_media(video_paths.iter().map(|video| &video.path))
        .validate_file("--explain", &args.explain, Content::Image)?;
    ensure!(
        args.explain.is_none() || video_paths.len() == 1,
        "--explain requires exactly one video, got {}",
        video_paths.len()
    );
    ensure!(
        !args.videos.is_live() || (args.every.is_some() && args.explain.is_none() && !args.json),
        "a live source requires --every, and takes neither --explain nor --json"
    );
    let (device, precision) = args.device.open_device()?;
    let videos = args.videos.open_batch(video_paths)?;
    let model = args.actions.open_model(&args.model)?;
    let mut classifier = ActionClassifier::new(&model, &device, precision)?;
    classifier.views = args.views.resolve_views(&model);

    let mut results = Vec::new();
    let batch = videos.process_videos(|path, video, progress| {
        let (name, fps, mut entries) = (video.name(), video.header().fps, Vec::new());
        let mut report_scores = |time: Option<f64>, scores: Scores| {
            let top = scores.top(args.top.get());
            if args.json {
                let top: Vec<Value> = top
                    .iter()
                    .map(|&(label, score)| json!({ "label": label, "probability": widen(score) }))
                    .collect();
                entries.push(json!({ "video": name, "time": time, "top": top }));
                return Ok(());
            }
            let top: Vec<String> =
                top.iter().map(|(label, score)| format!("{label} {score:.3}")).collect();
            let time = time.map(|time| format!(" at {time} s")).unwrap_or_default();
            progress.suspend(|| {
                terminal::print_line(sanitize_text(format!("{name}{time}: {}", top.join(", "))))
            })
        };
        if let Some(image_path) = &args.explain {
            classifier.explain(&Indexed::open(path, fps)?)?.write_png(image_path)?;
        }
        if let Some(interval) = args.every {
            let duration = video.header().duration;
            for entry in classifier.classify_over_time(video, interval)? {
                let (time, scores) = entry?;
                report_scores(Some(time), scores)?;
                if let Some(duration) = duration {
                    progress.set_fraction((time + interval) / duration);
                }
            }
        } else {
            report_scores(None, classifier.classify(&Indexed::open(path, fps)?)?)?;
        }
        results.extend(entries);
        Ok(None)
    })?;
    if args.json && (batch.success_count > 0 || batch.failures.is_empty()) {
        terminal::print_json(&json!({ "results": results, "failed": batch.failures.len() }))?;
    }
    batch.into_result()
}
