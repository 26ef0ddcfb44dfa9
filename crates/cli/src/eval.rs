//! `sfmvit eval`: frame-mAP and video-mAP of detections against ground truth.

use std::io::{self, Write};
use std::path::PathBuf;

use sfmvit::annotations::TimeUnit;
use sfmvit::files::AtomicFile;
use sfmvit::pruning::{Capacity, CapacityRange, EvalJob, Pruning, SplitFiles};
use sfmvit::report;

use crate::destination::{Content, Destinations};
use crate::terminal::print_message;

/// Score detections against ground truth (frame-mAP at IoU 0.5, and video-mAP for tubes)
#[derive(clap::Args)]
pub struct Args {
    /// Ground truth: AVA csv, Chaotic World csv, a sample pickle or a tube pickle such as JHMDB-GT.pkl
    #[arg(long, value_name = "FILE")]
    truth: PathBuf,
    /// Detections: csv rows of video, seconds, x1, y1, x2, y2, action, score; or JSON Lines from `detect`
    #[arg(long, value_name = "FILE")]
    detections: PathBuf,
    /// Label map: .pbtxt, `id: name` lines or one name per line [default: a tube pickle's own]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The split of a tube pickle whose test videos are scored [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    split: Option<u8>,
    /// Keyframes to exclude, in the ground truth's time unit
    #[arg(long, value_name = "FILE")]
    exclude: Option<PathBuf>,
    /// Keep each keyframe's N highest-scored rows
    #[arg(long, value_name = "N", conflicts_with = "sweep")]
    capacity: Option<Capacity>,
    /// Score every capacity in a range such as 50..2200, and use the best
    #[arg(long, value_name = "FIRST..LAST")]
    sweep: Option<CapacityRange>,
    /// A second file of detections to compare with
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Write a self-contained HTML report with the capacity curve and each action's results
    #[arg(long, value_name = "OUT.html")]
    report: Option<PathBuf>,
    /// Print one JSON object instead of the table
    #[arg(long)]
    json: bool,

    /// That split's ground truth
    #[arg(long, value_name = "FILE", help_heading = CAPACITY_HEADING, requires_all = ["sweep", "choose_detections"], conflicts_with = "capacity")]
    choose_truth: Option<PathBuf>,
    /// The same model's detections on that split
    #[arg(long, value_name = "FILE", help_heading = CAPACITY_HEADING, requires = "choose_truth")]
    choose_detections: Option<PathBuf>,
    /// That split's excluded keyframes
    #[arg(long, value_name = "FILE", help_heading = CAPACITY_HEADING, requires = "choose_truth")]
    choose_exclude: Option<PathBuf>,

    /// The detections' times are frame numbers at this rate
    #[arg(long, value_name = "FPS", help_heading = FORMAT_HEADING)]
    detections_fps: Option<f64>,
    /// The exclusions' times are frame numbers at this rate (1 for seconds)
    #[arg(long, value_name = "FPS", help_heading = FORMAT_HEADING)]
    exclude_fps: Option<f64>,
    /// Score action ids even if they look shifted by one
    #[arg(long, help_heading = FORMAT_HEADING)]
    trust_ids: bool,
}

const CAPACITY_HEADING: &str = "Choosing the capacity on another split";
const FORMAT_HEADING: &str = "Non-standard files";

pub fn run(args: Args) -> anyhow::Result<()> {
    let optional_inputs = [
        &args.labels,
        &args.exclude,
        &args.compare,
        &args.choose_truth,
        &args.choose_detections,
        &args.choose_exclude,
    ];
    let inputs =
        [&args.truth, &args.detections].into_iter().chain(optional_inputs.into_iter().flatten());
    Destinations::default().with_inputs(inputs).validate_file(
        "--report",
        &args.report,
        Content::Report,
    )?;
    let report = args.report.as_ref().map(AtomicFile::create).transpose()?;
    let json = args.json;
    let summary = create_job(args).run()?;
    if let Some(report) = report {
        report.commit_with(report::report_html(&summary))?;
    }
    for warning in &summary.warnings {
        print_message(format!("warning: {warning}"));
    }
    let text =
        if json { serde_json::to_string(&summary)? + "\n" } else { report::summary_text(&summary) };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn create_job(args: Args) -> EvalJob {
    let other_split = args.choose_truth.zip(args.choose_detections);
    let other_split = other_split.map(|(ground_truth, detections)| SplitFiles {
        ground_truth,
        detections,
        exclusions: args.choose_exclude,
    });
    let to_frame_unit = |fps| TimeUnit::Frames { fps };
    EvalJob {
        files: SplitFiles {
            ground_truth: args.truth,
            detections: args.detections,
            exclusions: args.exclude,
        },
        labels: args.labels,
        split_number: args.split,
        compare: args.compare,
        pruning: match (args.sweep, other_split) {
            (Some(capacities), Some(files)) => Pruning::BestOnOtherSplit(capacities, files),
            (Some(capacities), None) => Pruning::BestOnScoredData(capacities),
            (None, _) => args.capacity.map_or(Pruning::None, Pruning::Fixed),
        },
        always_sweep: args.report.is_some(),
        detection_unit: args.detections_fps.map_or(TimeUnit::Seconds, to_frame_unit),
        exclusion_unit: args.exclude_fps.map(to_frame_unit),
        trust_ids: args.trust_ids,
    }
}
