//! Prints a line of JSON with the people in each video's first frame: `find MODEL.onnx VIDEO...`

use std::error::Error;
use std::time::Instant;

use serde_json::json;
use sfmvit_video::{Indexed, Scaling, Video};
use sfmvit_yolo::Yolo;

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args_os().skip(1);
    let yolo = Yolo::open(paths.next().ok_or("usage: find MODEL.onnx VIDEO...")?)?;
    for path in paths {
        let video = Indexed::open(path, Video::DEFAULT_FPS)?;
        let (width, height) = video.size();
        let frames = video.read(&[1], Scaling::Stretch { width, height })?;

        let start = Instant::now();
        let people = yolo.find(&frames[0])?;
        let seconds = start.elapsed().as_secs_f64();

        let rows = people.iter().map(|(bounds, score)| [&bounds.to_f32()[..], &[*score]].concat());
        println!("{}", json!({ "people": rows.collect::<Vec<_>>(), "seconds": seconds }));
    }
    Ok(())
}
