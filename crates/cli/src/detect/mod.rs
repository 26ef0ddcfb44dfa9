//! `sfmvit detect`: spatio-temporal action detection.

mod args;
mod boxes;
mod writer;

use std::collections::HashMap;
use std::io;

use sfmvit::ActionDetector;
use sfmvit::annotations::BoxFile;

use crate::counts::{Counts, GapTracker};
use crate::failure::has_valid_rows;
use crate::output::Output;
pub use args::Args;
use writer::ResultWriter;

pub fn run(args: Args) -> anyhow::Result<()> {
    let video_paths = args.videos.list_videos()?;
    args.validate(&video_paths)?;
    let (is_live, interval) = (args.videos.is_live(), args.detector.get_interval());
    let (device, precision) = args.device.open_device()?;
    let mut videos = args.videos.open_batch(video_paths)?;
    let model = args.actions.open_model(&args.model)?;

    let read_boxes = |path| BoxFile::read(path, &args.box_file.to_settings());
    let box_file = args.boxes.as_ref().map(read_boxes).transpose()?;
    let mut keyframe_counts = HashMap::new();
    if let Some(box_file) = &box_file {
        boxes::match_videos(box_file, &mut videos, args.videos.fps)?;
        for (_, video) in videos.iter() {
            if let Some(boxes) = box_file.video(video.id()) {
                keyframe_counts.insert(video.id().to_owned(), boxes.keyframe_count() as f64);
            }
        }
    }
    let detector =
        ActionDetector::new(&model, &device, precision)?.with_keyframe_interval(interval);
    let detector = if let Some(box_file) = box_file {
        boxes::print_dropped_counts(&box_file);
        detector.with_person_detector(box_file)
    } else {
        let class = args.box_file.yolo_class;
        detector.with_person_detector(args.detector.open_detector(&device, precision, class)?)
    };

    let mut output = if args.summary && args.output.is_none() {
        Output::Stream(Box::new(io::sink()))
    } else {
        Output::new(args.output.as_deref(), is_live, args.render.is_some())?
    };
    let mut total = Counts::default();
    let batch = videos.process_videos(|path, video, progress| {
        let video = output.make_id_unique(video);
        let scheduled_count = video.header().duration.map(|seconds| (seconds / interval).ceil());
        let expected_count = keyframe_counts.get(video.id()).copied().or(scheduled_count);
        let journal = progress.suspend(|| {
            output.find_journal(&video.name(), || detector.compute_fingerprint(&video))
        })?;
        let mut writer = ResultWriter::new(&args, &detector, path, &video, progress)?;
        let (mut counts, mut gaps) = (Counts::default(), GapTracker::new(interval, is_live));
        let mut keyframes: Box<dyn Iterator<Item = _>> = match &journal {
            Some(journal) => Box::new(detector.detect_resumably(video, journal)),
            None => Box::new(detector.detect(video)),
        };
        output.write_video(|rows| {
            let result = keyframes.try_for_each(|keyframe| {
                let keyframe = keyframe?;
                if args.boxes.is_none() {
                    gaps.record_keyframe(keyframe.time, progress);
                }
                counts.add_keyframe(keyframe.actors.len());
                writer.write_keyframe(keyframe, rows)?;
                if let Some(expected_count) = expected_count {
                    progress.set_fraction(counts.keyframe_count as f64 / expected_count);
                }
                Ok(())
            });
            // This stops the decoder before the rendering is finished.
            drop(keyframes);
            if !has_valid_rows(&result) {
                return result;
            }
            total.add_counts(counts);
            let finish_result = writer.finish(result.is_ok(), rows);
            result.and(finish_result)
        })?;
        Ok(Some(gaps.format_counts(counts)))
    })?;
    output.finish(batch, total, args.json)
}
