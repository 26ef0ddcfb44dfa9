//! `sfmvit inspect`: the properties of a video, a dataset or a model.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use serde_json::json;
use sfmvit::annotations::{ClipDataset, Dataset, SpanDataset, VideoLength};
use sfmvit::models::{HeadConfig, ModelConfig};
use sfmvit::video::{self, Scaling, VideoPath};
use sfmvit::{Model, Video};

use crate::failure::AlreadyReported;
use crate::hints::format_error;
use crate::progress::Progress;
use crate::terminal::{self, print_error, sanitize_text};
use crate::videos::{find_fps, require_timestamps};
use crate::{dataset, models, options, secrets};

const CHECKPOINT_EXTENSIONS: [&str; 7] = ["tar", "pth", "pt", "pyth", "ckpt", "bin", "safetensors"];

/// Describe a video, a dataset or a model
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "VIDEO|DATASET|MODEL", value_parser = PathBufValueParser::new().try_map(secrets::resolve_source))]
    path: PathBuf,
    /// The frame rate of videos that store none, such as frame directories [default: the dataset's fps.txt or convention]
    #[arg(long, value_parser = options::parse_positive)]
    fps: Option<f64>,
    /// The split number of UCF101, HMDB51 or a tube dataset such as JHMDB
    #[arg(long, default_value = "1", value_parser = PossibleValuesParser::new(["1", "2", "3"]).try_map(|name| name.parse::<u8>()))]
    split: u8,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let path = &args.path;
    let has_extension = |known: &&str| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(known))
    };
    // A missing video is more likely than a repository with an extension.
    let is_model_name =
        !path.exists() && path.extension().is_none() && !path.to_string_lossy().contains("://");
    if is_model_name
        || Model::find_directory(path).is_some()
        || !path.is_dir() && CHECKPOINT_EXTENSIONS.iter().any(has_extension)
    {
        describe_model(&models::open_model(path)?, args.json)
    } else if SpanDataset::is_dataset(path) {
        ensure!(args.split == 1, "--split must be 1 for a dataset of spans, got {}", args.split);
        dataset::print_span_dataset(&SpanDataset::open(path)?, args.json)
    } else if ClipDataset::is_dataset(path) {
        dataset::print_clip_dataset(&ClipDataset::open(path, args.split)?, args.json)
    } else if Dataset::is_dataset(path) {
        describe_dataset(&Dataset::open_split(path, args.split)?, &args)
    } else {
        describe_videos(&args)
    }
}

/// Describes one video, or each video of a directory.
fn describe_videos(args: &Args) -> anyhow::Result<()> {
    let mut has_failed = false;
    for VideoPath { path, id } in video::list_videos([&args.path])? {
        match describe_video(&path, &id, args) {
            Err(error) if !terminal::is_closed_pipe(&error) => {
                print_error(&error);
                has_failed = true;
            }
            result => result?,
        }
    }
    if has_failed { bail!(AlreadyReported) } else { Ok(()) }
}

fn describe_video(path: &Path, id: &str, args: &Args) -> anyhow::Result<()> {
    let stated_fps = find_fps(args.fps, path)?;
    let video = match Video::open_with_fps(path, stated_fps.unwrap_or(Video::DEFAULT_FPS)) {
        Err(video::Error::NoFrames { .. }) => bail!(
            "{} is not a model, a dataset or a directory of numbered frames. {}",
            path.display(),
            Dataset::LAYOUT_HINT
        ),
        result => result?,
    };
    let header = video.header();
    let scan = video.scan()?;
    let (width, height, fps, frames, seconds) =
        (header.width, header.height, header.fps, scan.frame_count, scan.duration);
    if args.json {
        return terminal::print_json(
            &json!({ "id": id, "width": width, "height": height, "fps": fps, "frames": frames, "seconds": seconds }),
        );
    }
    terminal::print_line(sanitize_text(format!(
        "{id}: {width} × {height}, {frames} frames, {seconds:.2} s at {fps:.2} fps"
    )))
}

fn describe_dataset(dataset: &Dataset, args: &Args) -> anyhow::Result<()> {
    let fps = args.fps.or(dataset.fps());
    let needs_timestamps =
        fps.is_none() && dataset.splits.iter().any(|split| split.annotations.needs_frame_rate());
    let scan_video = |path: &Path| {
        let video = Video::open_with_fps(path, fps.unwrap_or(Video::DEFAULT_FPS))?;
        if needs_timestamps {
            require_timestamps(&video)?;
        }
        let scan = video.scan()?;
        anyhow::Ok(VideoLength { seconds: scan.duration, frame_count: scan.frame_count })
    };
    let video_ids = dataset.splits.iter().flat_map(|split| split.collect_video_ids());
    let video_count = video_ids.collect::<HashSet<_>>().len();
    let (progress, mut scanned_count) = (Progress::new("Reading the videos"), 0.0);
    let audit = dataset.audit(|path| {
        let result = scan_video(path);
        scanned_count += 1.0;
        progress.set_fraction(scanned_count / video_count as f64);
        result.map_err(|error| format_error(&error))
    });
    drop(progress);
    dataset::print_audit(&audit, args.json)
}

fn describe_model(model: &Model, json: bool) -> anyhow::Result<()> {
    let (config, parameter_count) = (model.config(), model.weights().count_parameters());
    if json {
        let mut object = serde_json::to_value(config)?;
        object["task"] = config.head.get_task_name().into();
        object["parameters"] = parameter_count.into();
        return terminal::print_json(&object);
    }
    let ModelConfig { sampling, backbones, head, labels } = config;
    let size = match sampling.scaling {
        Scaling::Stretch { width, height } => format!("stretched to {width} × {height}"),
        Scaling::ShortSide { size, .. } => format!("scaled to a short side of {size}"),
    };
    let mut lines = vec![
        format!(
            "Task      {}, with {:.1} million parameters",
            head.get_task_name(),
            parameter_count as f64 / 1e6
        ),
        format!(
            "Clip      {} frames, {} apart at {} fps, {size}",
            sampling.frame_count, sampling.stride, sampling.fps
        ),
    ];
    lines.extend(backbones.iter().map(|backbone| {
        let (name, sizes) = backbone.network.describe();
        format!("{name:<10}{sizes}")
    }));
    if head.is_open_vocabulary() {
        lines.push("Head      open vocabulary; the actions below are the defaults".into());
    }
    if let HeadConfig::Probe(head) = head {
        let activation = if head.softmax { "a softmax" } else { "sigmoids" };
        lines.push(format!("Head      a linear probe, with {activation}"));
    }
    if let HeadConfig::Detection(head) = head {
        let mut line = "Head      ACAR".to_owned();
        if head.softmax_action_count > 0 {
            line += &format!(", a softmax over the first {} actions", head.softmax_action_count);
        }
        if head.bank_seconds > 0.0 {
            line += &format!(", a bank of ±{} s", head.bank_seconds);
        }
        lines.push(line);
    }
    if let HeadConfig::Roi(head) = head {
        lines.push(format!(
            "Head      linear, on the maximum of {0} × {0} bins of a box",
            head.output_size
        ));
    }
    lines.push(format!("Actions   {}", labels.len()));
    lines.extend(labels.iter().map(|label| format!("{:>8}  {}", label.id, label.name)));
    lines.iter().try_for_each(|line| terminal::print_line(sanitize_text(line)))
}
