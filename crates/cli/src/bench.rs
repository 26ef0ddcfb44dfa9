//! `sfmvit bench`: timing inference or a training step.

use sfmvit::models::Preset;
use sfmvit::{ActionDetector, Benchmark, Model};

use crate::options::DeviceArgs;
use crate::progress::Progress;
use crate::terminal;

/// Time a model on one clip
#[derive(clap::Args)]
pub struct Args {
    /// A preset such as sfmvit-small, which gets random weights; any model; or `detr`
    #[arg(long, value_name = "PRESET|M")]
    model: String,
    /// The number of people on the keyframe
    #[arg(long, value_name = "N", default_value = "5", value_parser = clap::value_parser!(u16).range(1..=ActionDetector::MAX_PEOPLE as i64))]
    actors: u16,
    /// The number of clips in a batch
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u8).range(1..))]
    batch: u8,
    /// Time a step of the default training recipe, with no cache
    #[arg(long)]
    training: bool,
    /// The number of timed runs, after one warm-up run
    #[arg(long, value_name = "N", default_value = "3", value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (device, precision) = args.device.open_device()?;
    let benchmark = Benchmark {
        device,
        precision,
        batch_size: args.batch.into(),
        actor_count: args.actors.into(),
        run_count: args.runs.into(),
    };
    let is_detr = args.model == "detr" && !args.training;
    let open_model = || {
        Preset::from_name(&args.model).map_or_else(
            || crate::models::open_model(&args.model),
            |preset| Model::random(preset.to_config(), 0),
        )
    };
    let model = (!is_detr).then(open_model).transpose()?;
    let precision_name = match &model {
        Some(model) => model.resolve_precision(precision, &benchmark.device),
        None => sfmvit::models::resolve_sensitive_precision(precision, &benchmark.device),
    }
    .to_string();
    let progress = Progress::new("Timing");
    let on_progress = |fraction| progress.set_fraction(fraction);
    let timing = match model {
        None => benchmark.time_detr(on_progress),
        Some(model) if args.training => benchmark.time_training(model, on_progress),
        Some(model) => benchmark.time_inference(model, on_progress),
    }?;
    drop(progress);

    let (seconds, load_seconds) = (timing.median(), timing.load_seconds);
    if args.json {
        return terminal::print_json(
            &serde_json::json!({ "seconds": seconds, "runs": timing.run_seconds, "load_seconds": load_seconds, "precision": precision_name }),
        );
    }
    terminal::print_line(format!(
        "{seconds:.3} s per batch in {precision_name} (median of {}); loaded in {load_seconds:.2} s",
        timing.run_seconds.len()
    ))
}
