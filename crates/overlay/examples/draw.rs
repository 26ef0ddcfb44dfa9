//! Draws the keyframes of a JSON Lines file over a video.
//!
//! `cargo run -p sfmvit-overlay --example draw -- VIDEO KEYFRAMES.jsonl OUT.mp4`

use std::error::Error;
use std::fs::File;
use std::io::BufReader;

use serde_json::Deserializer;
use sfmvit_overlay::{Overlay, Style};
use sfmvit_video::Video;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, video, keyframes, output] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: draw VIDEO KEYFRAMES.jsonl OUT.mp4".into());
    };
    let mut overlay = Overlay::create(Video::open(video)?, output, Style::default())?;
    for keyframe in Deserializer::from_reader(BufReader::new(File::open(keyframes)?)).into_iter() {
        overlay.push(keyframe?)?;
    }
    println!("{output}: {} frames", overlay.finish()?.frame_count);
    Ok(())
}
