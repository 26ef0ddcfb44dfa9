//! Reads videos in the given mode, and prints the result and the elapsed time.
//!
//! `cargo run -p sfmvit-video --example read -- scan|frames|keyframes|scaled|clips|slow VIDEO...`

use std::thread::sleep;
use std::time::{Duration, Instant};

use sfmvit_video::{Clips, Keyframes, Result, Sampling, Video};

fn count_items<T>(mut items: impl Iterator<Item = Result<T>>) -> Result<u64> {
    items.try_fold(0, |count, item| item.map(|_| count + 1))
}

/// Sleeps for 3 s per clip, and prints each clip's latency relative to a source that began at
/// `start`.
fn read_with_delay(video: Video, start: Instant) -> Result<u64> {
    count_items(Clips::with_keyframes(video, Sampling::default(), Keyframes::Every(1.0))?.map(
        |clip| {
            let clip = clip?;
            let latency = start.elapsed().as_secs_f64() - clip.time;
            println!("{} s: {} skipped, latency {latency:.2} s", clip.time, clip.skipped);
            sleep(Duration::from_secs(3));
            Ok(())
        },
    ))
}

fn read_video(mode: &str, path: &str, start: Instant) -> Result<String> {
    let video = if Video::is_live(path) { Video::live(path)? } else { Video::open(path)? };
    let (name, header) = (video.name(), video.header());
    let count_clips = |video, frame_count| {
        let sampling = Sampling { frame_count, ..Sampling::default() };
        count_items(Clips::with_keyframes(video, sampling, Keyframes::Every(1.0))?)
    };
    let summary = match mode {
        "frames" => format!("{} frames", count_items(video.frames()?)?),
        "keyframes" => format!("{} keyframes", count_clips(video, 0)?),
        "clips" => format!("{} clips", count_clips(video, 32)?),
        "scaled" => {
            let scaled = Clips::new(video, Sampling::default(), Keyframes::Every(1.0))?;
            format!("{} clips", count_items(scaled)?)
        }
        "slow" => format!("{} clips", read_with_delay(video, start)?),
        _ => format!("{:?}", video.scan()?),
    };
    Ok(format!("{name}: {} x {}, {summary}", header.width, header.height))
}

fn main() {
    let mut arguments = std::env::args().skip(1);
    let mode = arguments.next().unwrap_or_default();
    for path in arguments {
        let start = Instant::now();
        match read_video(&mode, &path, start) {
            Ok(summary) => println!("{summary} in {:.2?}", start.elapsed()),
            Err(error) => eprintln!("{error}"),
        }
    }
}
