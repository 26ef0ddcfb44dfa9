//! The flags of `sfmvit detect`.

use std::path::PathBuf;

use anyhow::ensure;
use sfmvit::pruning::Capacity;
use sfmvit::video::VideoPath;

use crate::destination::{Content, Destinations, get_extension, is_stdout};
use crate::options::{self, ActionArgs, BoxFileArgs, DetectorArgs, DeviceArgs, ModelArgs};
use crate::videos::VideoArgs;

/// Detect the people in videos, and score each one's actions
#[derive(clap::Args)]
#[command(mut_arg("model", crate::models::set_default_model))]
pub struct Args {
    #[command(flatten)]
    pub(super) videos: VideoArgs,
    #[command(flatten)]
    pub(super) model: ModelArgs,
    #[command(flatten)]
    pub(super) actions: ActionArgs,
    /// Keep only each keyframe's N highest-scored rows, across people and actions
    #[arg(long, value_name = "N")]
    pub(super) capacity: Option<Capacity>,
    /// AVA rows, JSON Lines with track ids and action names, or one video's tracks for CVAT [default: -, standard output]
    #[arg(short, long, value_name = "OUT.csv|OUT.jsonl|OUT.xml")]
    pub(super) output: Option<PathBuf>,
    /// The format of the rows [default: that of --output's extension, or csv]
    #[arg(long, value_parser = ["csv", "jsonl", "xml"])]
    format: Option<String>,
    /// Draw the results over the video
    #[arg(long, value_name = "OUT.mp4|OUT.gif")]
    pub(super) render: Option<PathBuf>,
    /// A font for --render, which takes precedence over the built-in and system fonts
    #[arg(long, value_name = "FILE", requires = "render")]
    pub(super) font: Option<PathBuf>,
    /// Print each person's actions as time spans, instead of the rows, on standard output
    #[arg(long, conflicts_with = "json")]
    pub(super) summary: bool,
    /// The minimum score of an action in --render, --summary and CVAT XML
    #[arg(long, value_name = "SCORE", default_value = "0.5", value_parser = options::parse_fraction)]
    pub(super) threshold: f32,
    /// Print the counts as one JSON object
    #[arg(long, requires = "output")]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) detector: DetectorArgs,
    /// Read keyframes and boxes from a csv, a pickle or a directory of YOLO labels
    #[arg(long, value_name = "FILE", conflicts_with_all = DetectorArgs::FLAGS)]
    pub(super) boxes: Option<PathBuf>,
    #[command(flatten)]
    pub(super) box_file: BoxFileArgs,
    #[command(flatten)]
    pub(super) device: DeviceArgs,
}

impl Args {
    pub(super) fn get_output_content(&self) -> Content {
        let extension = self.output.as_deref().map(get_extension).unwrap_or_default();
        let format = self.format.as_deref().unwrap_or(&extension);
        [Content::JsonLines, Content::Cvat]
            .into_iter()
            .find(|content| content.has_extension(format))
            .unwrap_or(Content::Detections)
    }

    /// Checks the output paths, and the combinations of flags that clap cannot express.
    pub(super) fn validate(&self, video_paths: &[VideoPath]) -> anyhow::Result<()> {
        ensure!(
            !self.videos.is_live() || self.render.is_none() && self.boxes.is_none(),
            "--render and --boxes require a recorded video"
        );
        ensure!(
            !self.output.as_deref().is_some_and(is_stdout) || !self.json && !self.summary,
            "--json and --summary write to standard output, so --output must be a file"
        );
        if self.get_output_content() == Content::Cvat {
            ensure!(
                !self.videos.is_live(),
                "CVAT XML requires a recorded video; write a live source to .csv or .jsonl"
            );
            ensure!(
                video_paths.len() == 1,
                "CVAT XML requires exactly one video, got {}; run detect once for each",
                video_paths.len()
            );
        }
        Destinations::default()
            .with_inputs(self.model.iter_paths().chain(&self.font).chain(&self.detector.detector))
            .with_media(video_paths.iter().map(|video| &video.path).chain(&self.boxes))
            .validate_file("--output", &self.output, self.get_output_content())?
            .validate_file("--render", &self.render, Content::Rendering)?;
        ensure!(
            self.render.is_none() || video_paths.len() == 1,
            "--render requires exactly one video, got {}",
            video_paths.len()
        );
        Ok(())
    }
}
