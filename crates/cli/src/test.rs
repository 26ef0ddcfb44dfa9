//! `sfmvit test`: a model's score on a dataset.

use std::path::PathBuf;

use anyhow::ensure;
use sfmvit::annotations::{AvaWriter, ClipDataset, SpanDataset};
use sfmvit::files::AtomicFile;
use sfmvit::pruning::CapacityRange;
use sfmvit::report;
use sfmvit::train::{EvaluationResult, Evaluator, Shard};

use crate::destination::{Content, Destinations, is_stdout};
use crate::options::{
    BoxFileArgs, DatasetArgs, DetectorArgs, DeviceArgs, ModelArgs, ViewArgs, open_cache,
};
use crate::progress::ProgressReporter;
use crate::terminal;

/// Score a model on a dataset's test split, or else its val split
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Score a person detector's boxes instead of the ground-truth boxes
    #[arg(long, value_name = "FILE", conflicts_with_all = DetectorArgs::FLAGS)]
    boxes: Option<PathBuf>,
    #[command(flatten)]
    box_file: BoxFileArgs,
    /// Score each capacity of a range, and report the best
    #[arg(long, value_name = "FIRST..LAST")]
    sweep: Option<CapacityRange>,
    /// Also write a detector's rows, for `eval`
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// Also write an HTML report
    #[arg(long, value_name = "OUT.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    views: ViewArgs,
    /// Score only every Nth video, starting with the Ith; the N shards together give all rows
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: DatasetArgs,
    #[command(flatten)]
    detector: DetectorArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let writes_stdout = args.output.as_deref().is_some_and(is_stdout);
    ensure!(!writes_stdout, "the score is written to standard output, so --output must be a file");
    Destinations::default()
        .with_inputs(args.model.iter_paths().chain(&args.detector.detector))
        .with_media(&args.boxes)
        .with_dataset(&args.data.data)
        .validate_file("--output", &args.output, Content::Detections)?
        .validate_file("--report", &args.report, Content::Report)?;
    let (device, precision) = args.device.open_device()?;
    let model = args.model.open_model()?;
    let has_clips =
        !SpanDataset::is_dataset(&args.data.data) && ClipDataset::is_dataset(&args.data.data);
    ensure!(
        args.output.is_none() || model.config().head.is_detection() && !has_clips,
        "--output requires a detector and a detection dataset"
    );

    let data = &args.data.data;
    let mut evaluator = Evaluator::new(data);
    evaluator.settings = args.data.to_settings();
    evaluator.split_name = args.data.split.clone().filter(|split| split.parse::<u8>().is_err());
    evaluator.cache = model.config().head.embeds_crops().then(open_cache).flatten();
    let (yolo_class, cache) = (args.box_file.yolo_class, evaluator.cache.as_ref());
    evaluator.detector =
        args.detector.open_selected_detector(&device, precision, yolo_class, cache)?;
    evaluator.keyframe_interval = args.detector.get_interval();
    evaluator.boxes = args.boxes.map(|path| (path, args.box_file.to_settings()));
    evaluator.sweep = args.sweep;
    evaluator.views = Some(args.views.resolve_views(&model));
    evaluator.precision = precision;
    evaluator.phrases = args.model.labels.as_ref().map(|_| model.config().labels.clone());
    evaluator.shard = args.shard.unwrap_or(Shard::ALL);
    let mut reporter = ProgressReporter::default();
    let result = evaluator.run(&model, &device, &mut |event| reporter.report_event(event))?;
    drop(reporter);

    let (html, text, object) = match &result {
        EvaluationResult::Detection { summary, detections: rows } => {
            if let Some(path) = &args.output {
                let mut csv = AvaWriter::new(AtomicFile::create(path)?);
                for row in rows {
                    csv.write_detection(
                        &row.keyframe.video,
                        row.keyframe.time.seconds(),
                        &row.prediction,
                    )?;
                }
                csv.finish()?.commit()?;
            }
            (
                report::report_html(summary),
                report::summary_text(summary),
                serde_json::to_value(summary)?,
            )
        }
        EvaluationResult::Classification(accuracy) => (
            report::render_accuracy_html(&data.to_string_lossy(), accuracy),
            report::render_accuracy_text(accuracy),
            serde_json::to_value(accuracy)?,
        ),
    };
    if let Some(path) = &args.report {
        AtomicFile::write(path, html)?;
    }
    if args.json { terminal::print_json(&object) } else { terminal::print_line(text.trim_end()) }
}
