//! `sfmvit prune`: keep each keyframe's highest-scored detections.

use std::io;
use std::path::PathBuf;

use anyhow::ensure;
use sfmvit::files::{AtomicFile, WriteError};
use sfmvit::pruning::{Capacity, Pruner};

use crate::destination::{Content, Destinations, get_extension, is_device, is_stdout};
use crate::terminal::{print_json, print_message};

/// Keep each keyframe's highest-scored detections, across boxes and actions
#[derive(clap::Args)]
pub struct Args {
    /// Csv rows of video, seconds, x1, y1, x2, y2, action, score; or JSON Lines from `detect`
    #[arg(value_name = "DETECTIONS.csv")]
    detections: PathBuf,
    /// The number of rows to keep on each keyframe
    #[arg(long, value_name = "N")]
    capacity: Capacity,
    /// First drop the actions outside this label map, as `eval` does
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The output file [default: standard output]
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// Print the counts as one JSON object
    #[arg(long, requires = "output")]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let path = args.output.as_ref().filter(|path| !is_stdout(path));
    ensure!(
        path.is_some() || !args.json,
        "--json writes to standard output, so --output must be a file"
    );
    let is_json_lines =
        path.is_some_and(|path| Content::JsonLines.has_extension(&get_extension(path)));
    Destinations::default()
        .with_inputs(args.labels.iter().chain([&args.detections]))
        .validate_file(
            "--output",
            &args.output,
            if is_json_lines { Content::JsonLines } else { Content::Detections },
        )?;
    let pruner = Pruner::from_files(args.capacity, &args.detections, args.labels.as_deref())?;
    let counts = pruner.compute_counts();
    if let Some(path) = path {
        let extension = if pruner.is_json_lines() { ".jsonl" } else { ".csv" };
        ensure!(
            is_json_lines == pruner.is_json_lines() || is_device(path),
            "--output {} must have the extension {extension}, since the rows keep their format",
            path.display()
        );
        let mut file = AtomicFile::create(path)?;
        pruner.write(&mut file).map_err(|cause| WriteError::new(path, cause))?;
        file.commit()?;
    } else {
        pruner.write(io::stdout().lock())?;
    }
    if args.json {
        print_json(&counts)?;
    } else {
        print_message(counts);
    }
    Ok(())
}
