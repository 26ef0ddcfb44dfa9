//! `sfmvit export-yolo`: a dataset's people, for training a person detector elsewhere.

use std::ops::ControlFlow;
use std::path::PathBuf;

use sfmvit::annotations::Dataset;
use sfmvit::yolo::{ExportSummary, Exporter};

use crate::destination::Destinations;
use crate::options;
use crate::progress::Progress;
use crate::terminal::print_message;

/// Write a dataset's keyframes and boxes in the directory layout that YOLO trainers read
#[derive(clap::Args)]
pub struct Args {
    /// Chaotic World, AVA, or a custom detection dataset
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The directory to create
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Subtract this from the annotations' times: 900 for AVA's trimmed videos
    #[arg(long, value_name = "SECONDS", default_value = "0", allow_negative_numbers = true)]
    time_offset: f64,
    /// The frame rate of videos that store none, such as frame directories [default: the dataset's fps.txt or convention]
    #[arg(long, value_parser = options::parse_positive)]
    fps: Option<f64>,
    /// Skip and count the videos that are missing or unreadable
    #[arg(long)]
    skip_unreadable: bool,
}

pub fn run(Args { data, output, time_offset, fps, skip_unreadable }: Args) -> anyhow::Result<()> {
    Destinations::default().with_dataset(&data).validate_directory("--output", &output)?;
    let (dataset, progress) = (Dataset::open(data)?, Progress::new("Writing images"));
    let on_progress = |written_count, total_count| {
        progress.set_fraction(written_count as f64 / total_count as f64);
        ControlFlow::Continue(())
    };
    let ExportSummary { image_count, box_count, skipped_videos } =
        Exporter { time_offset, fps, skip_unreadable }.write(&dataset, &output, on_progress)?;
    drop(progress);
    if !skipped_videos.is_empty() {
        print_message(format!("Skipped videos: {}", skipped_videos.len()));
    }
    print_message(format!(
        "Wrote {image_count} images with {box_count} boxes to {}",
        output.display()
    ));
    Ok(())
}
