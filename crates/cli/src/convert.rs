//! `sfmvit convert`: a checkpoint to a model directory.

use std::path::PathBuf;

use sfmvit::models::StorageDtype;

use crate::destination::Destinations;
use crate::options::ModelArgs;
use crate::terminal::print_message;

/// Write a checkpoint as a model directory, which loads faster and includes its labels
#[derive(clap::Args)]
pub struct Args {
    /// A checkpoint, a name from `sfmvit models` or Hugging Face, a model directory or a training run
    checkpoint: PathBuf,
    /// The directory to create
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// The data type of the stored weights
    #[arg(long, value_enum, default_value = "f32")]
    precision: StorageName,
    /// A label map to store instead of the model's own action names
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StorageName {
    F32,
    Bf16,
    F16,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let storage = match args.precision {
        StorageName::F32 => StorageDtype::F32,
        StorageName::Bf16 => StorageDtype::Bf16,
        StorageName::F16 => StorageDtype::F16,
    };
    Destinations::default()
        .with_inputs(args.labels.iter().chain([&args.checkpoint]))
        .validate_directory("--output", &args.output)?;
    let model = ModelArgs { model: args.checkpoint, labels: args.labels }.open_model()?;
    model.save(&args.output, storage)?;
    let millions = model.weights().count_parameters() as f64 / 1e6;
    print_message(format!("Wrote {millions:.1} million parameters to {}", args.output.display()));
    Ok(())
}
