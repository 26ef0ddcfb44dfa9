//! Writes the three datasets, at their default sizes, into a directory: `datasets DIRECTORY`

use std::path::PathBuf;
use std::time::Instant;

use sfmvit_synthetic::{CrowdDataset, MotionDataset};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: datasets DIRECTORY")?);
    let start = Instant::now();
    CrowdDataset::default().write(directory.join("crowd"))?;
    println!("crowd: {:.1?}", start.elapsed());
    let start = Instant::now();
    MotionDataset::default().write_classes(directory.join("classes"))?;
    MotionDataset::default().write_boxes(directory.join("boxes"))?;
    println!("classes and boxes: {:.1?}", start.elapsed());
    Ok(())
}
