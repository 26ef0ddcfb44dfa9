//! `sfmvit people`: person detection.

use std::path::PathBuf;

use anyhow::ensure;
use sfmvit::annotations::AvaWriter;
use sfmvit::{compute_people_fingerprint, detect_people, detect_people_resumably, widen};

use crate::counts::{Counts, GapTracker};
use crate::destination::{Content, Destinations, is_stdout};
use crate::failure::has_valid_rows;
use crate::options::{DetectorArgs, DeviceArgs, YoloClassArgs};
use crate::output::Output;
use crate::videos::VideoArgs;

/// Detect the people in videos, and write their boxes
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    videos: VideoArgs,
    /// The output file [default: standard output]
    #[arg(short, long, value_name = "BOXES.csv")]
    output: Option<PathBuf>,
    /// Print the counts as one JSON object
    #[arg(long, requires = "output")]
    json: bool,
    #[command(flatten)]
    detector: DetectorArgs,
    #[command(flatten)]
    yolo_class: YoloClassArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let video_paths = args.videos.list_videos()?;
    let (is_live, interval) = (args.videos.is_live(), args.detector.get_interval());
    ensure!(
        !args.output.as_deref().is_some_and(is_stdout) || !args.json,
        "--json writes to standard output, so --output must be a file"
    );
    Destinations::default()
        .with_inputs(&args.detector.detector)
        .with_media(video_paths.iter().map(|video| &video.path))
        .validate_file("--output", &args.output, Content::Boxes)?;
    let (device, precision) = args.device.open_device()?;
    let videos = args.videos.open_batch(video_paths)?;
    let detector = args.detector.open_detector(&device, precision, args.yolo_class)?;
    let mut output = Output::new(args.output.as_deref(), is_live, false)?;

    let mut total = Counts::default();
    let batch = videos.process_videos(|_, video, progress| {
        let video = output.make_id_unique(video);
        let (id, duration) = (video.id().to_owned(), video.header().duration);
        let compute_fingerprint = || Ok(compute_people_fingerprint(&detector, &video, interval));
        let journal =
            progress.suspend(|| output.find_journal(&video.name(), compute_fingerprint))?;
        let keyframes: Box<dyn Iterator<Item = _>> = match &journal {
            Some(journal) => Box::new(detect_people_resumably(&detector, video, interval, journal)),
            None => Box::new(detect_people(&detector, video, interval)?),
        };
        let (mut counts, mut gaps) = (Counts::default(), GapTracker::new(interval, is_live));
        let result = output.write_video(|rows| {
            let mut csv = AvaWriter::new(rows);
            for keyframe in keyframes {
                let sfmvit::FrameDetections { time, people } = keyframe?;
                gaps.record_keyframe(time, progress);
                if people.is_empty() {
                    csv.write_empty_keyframe(&id, time)?;
                }
                for person in &people {
                    csv.write_box(&id, time, person.bounds, person.score.map(widen))?;
                }
                progress.suspend(|| csv.flush())?;
                counts.add_keyframe(people.len());
                if let Some(duration) = duration {
                    progress.set_fraction((time + interval) / duration);
                }
            }
            Ok(())
        });
        if has_valid_rows(&result) {
            total.add_counts(counts);
        }
        result.map(|()| Some(gaps.format_counts(counts)))
    })?;
    output.finish(batch, total, args.json)
}
