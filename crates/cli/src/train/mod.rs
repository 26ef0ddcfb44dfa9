//! `sfmvit train`: a linear probe on an open-vocabulary model, or a whole network.

mod network;
mod probe;

use std::path::PathBuf;

use anyhow::ensure;
use sfmvit::train::BaseModel;

use crate::destination::Destinations;
use crate::options::{DatasetArgs, DetectorArgs, DeviceArgs, YoloClassArgs};

/// Train a detector or a classifier, depending on the dataset
#[derive(clap::Args)]
pub struct Args {
    /// An open-vocabulary model, to train a linear probe on; a preset (sfmvit-tiny, -small or -giant, convivit-tiny, -small or -base); or any other model, to fine-tune
    #[arg(long, value_name = "PRESET|M", default_value = "sfmvit-open")]
    model: PathBuf,
    /// The run's output directory
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
    /// Draw this many training videos of each action, by --seed
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    shots: Option<u32>,
    /// For a probe: train a detector of each person's actions from labelled clips, and not a classifier
    #[arg(long)]
    per_person: bool,
    /// For a probe: a phrase for each of the dataset's labels, in order, to start from instead of its name
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// For a network: the number of epochs [default: the recipe's]
    #[arg(long, value_name = "N")]
    epochs: Option<u32>,
    /// The random seed [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// For a network: a TOML file that overrides any part of the recipe; a run's settings.toml shows every key
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Resume the run in --out, or start it if there is none
    #[arg(long)]
    resume: bool,
    /// Train as one rank of an MPI job; a machine's ranks are assigned the --device list round-robin
    #[arg(long)]
    mpi: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: DatasetArgs,
    #[command(flatten)]
    detector: DetectorArgs,
    #[command(flatten)]
    yolo_class: YoloClassArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    Destinations::default().with_dataset(&args.data.data).validate_directory("--out", &args.out)?;
    ensure!(
        args.data.split.as_ref().is_none_or(|split| split.parse::<u8>().is_ok()),
        "`train` always trains on the train split; its --split is 1, 2 or 3, for benchmarks such as HMDB51 and JHMDB"
    );
    let base_model = BaseModel::from_name(&args.model);
    // A resumed network needs only its own directory, so its base model may be gone.
    let resumes_network = args.resume && args.out.join("settings.toml").exists();
    if matches!(base_model, BaseModel::Pretrained(_)) && !resumes_network {
        let model = crate::models::open_model(&args.model)?;
        if model.config().head.embeds_crops() {
            return probe::run(args, model);
        }
    }
    network::run(args, base_model)
}
