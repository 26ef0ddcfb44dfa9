//! Flags that several commands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use sfmvit::annotations::BoxSettings;
use sfmvit::inference::{CachedDetector, ValueCache};
use sfmvit::models::hub::{DETR_R50, Hub};
use sfmvit::models::views::Views;
use sfmvit::train::{DataSettings, DiskCache, Protocol};
use sfmvit::{DetrPersonDetector, Device, Model, PersonDetector, Precision, yolo};

use crate::progress::ProgressReporter;
use crate::terminal::print_message;

#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceArgs {
    /// auto, cpu, cuda[:N], wgpu[:N] or ndarray; `train` takes several, comma-separated
    #[arg(long, default_value = "auto", value_delimiter = ',')]
    device: Vec<String>,
    /// The precision of matrix multiplications; auto is the fastest one of 16 bits or more
    #[arg(long, value_enum, default_value = "auto")]
    precision: PrecisionName,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PrecisionName {
    Auto,
    F32,
    Bf16,
    F16,
    Int16,
    Int8,
    Int7,
}

impl DeviceArgs {
    pub fn open_device(&self) -> anyhow::Result<(Device, Precision)> {
        ensure!(
            self.device.len() == 1,
            "only `train` takes several devices; divide other work with --shard"
        );
        self.open_devices().map(|(mut devices, precision)| (devices.remove(0), precision))
    }

    /// The devices, of which there is at least one, and the precision for them.
    pub fn open_devices(&self) -> anyhow::Result<(Vec<Device>, Precision)> {
        let devices =
            self.device.iter().map(|name| sfmvit::device(name)).collect::<Result<Vec<_>, _>>()?;
        let precision = match self.precision {
            // Each network resolves it for its own device.
            PrecisionName::Auto => Precision::Auto,
            PrecisionName::F32 => Precision::F32,
            PrecisionName::Bf16 => Precision::Bf16,
            PrecisionName::F16 => Precision::F16,
            PrecisionName::Int16 => Precision::Int16,
            PrecisionName::Int8 => Precision::Int8,
            PrecisionName::Int7 => Precision::Int7,
        };
        for device in devices.iter().filter(|_| precision != Precision::Auto) {
            let (name, supported) = (sfmvit::describe_device(device), precision.resolve(device));
            ensure!(
                supported == precision,
                "{name} does not support {precision}; use --precision {supported}"
            );
            if precision.is_emulated(device) {
                print_message(format!(
                    "note: {precision} is emulated on this processor, so f32 is faster"
                ));
            }
        }
        // In a CPU-only build, `auto` has one possible result.
        if cfg!(any(feature = "cuda", feature = "wgpu")) && self.device == ["auto"] {
            print_message(format!(
                "Running on {}, in {}",
                sfmvit::describe_device(&devices[0]),
                precision.resolve(&devices[0])
            ));
        }
        Ok((devices, precision))
    }
}

#[derive(clap::Args)]
pub struct ModelArgs {
    /// A name from `sfmvit models` or Hugging Face, a model directory, a training run or a checkpoint
    #[arg(long, value_name = "M")]
    pub model: PathBuf,
    /// A label map or a list: the actions to score or, for a model with fixed labels, their names
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
}

impl ModelArgs {
    /// The input paths. A model name is returned as a path that does not exist.
    pub fn iter_paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.model].into_iter().chain(&self.labels)
    }

    pub fn open_model(&self) -> anyhow::Result<Model> {
        let model = match crate::models::open_model(&self.model) {
            Err(error @ sfmvit::models::Error::Download { .. }) => {
                bail!("{error}, or choose another model: see `sfmvit models`")
            }
            result => result?,
        };
        let Some(path) = &self.labels else { return Ok(model) };
        model
            .with_labels(sfmvit::annotations::read_label_map(path)?)
            .with_context(|| path.display().to_string())
    }
}

#[derive(clap::Args)]
pub struct ActionArgs {
    /// The actions to score, as text, comma-separated [default: a list of everyday actions]
    #[arg(long, value_name = "PHRASES", value_delimiter = ',', conflicts_with = "labels")]
    actions: Option<Vec<String>>,
}

impl ActionArgs {
    /// Opens the model for these actions. The phrases are checked before any download.
    pub fn open_model(&self, model: &ModelArgs) -> anyhow::Result<Model> {
        let Some(actions) = &self.actions else { return model.open_model() };
        sfmvit::models::text::create_labels(actions).context("--actions")?;
        model.open_model()?.with_actions(actions).context("--actions")
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Person detection")]
pub struct DetectorArgs {
    /// Seconds between keyframes [default: 1]
    #[arg(long, value_name = "SECONDS", value_parser = parse_positive)]
    pub every: Option<f64>,
    /// `detr` for facebook/detr-resnet-50, fetched on first use; weights in its layout; or a YOLO model.onnx [default: detr; in `test`, the ground-truth boxes if there are any]
    #[arg(long, value_name = "D")]
    pub detector: Option<PathBuf>,
    /// The minimum score of a detected person [default: 0.7, or 0.25 for YOLO]
    #[arg(long, value_name = "SCORE", value_parser = parse_fraction)]
    person_score: Option<f32>,
    /// DETR's short side [default: 800, or twice the video's if that is less, or the video's own for a small close-up], or a dynamic YOLO model's long side; smaller is faster and misses small people
    #[arg(long, value_name = "PIXELS", value_parser = clap::value_parser!(u32).range(32..=2048))]
    detector_size: Option<u32>,
}

impl DetectorArgs {
    pub const FLAGS: [&str; 4] = ["every", "detector", "person_score", "detector_size"];

    pub fn get_interval(&self) -> f64 {
        self.every.unwrap_or(1.0)
    }

    /// The detector for `train` and `test`, if any flag selects one. Its boxes are kept in `cache`.
    pub fn open_selected_detector(
        &self,
        device: &Device,
        precision: Precision,
        yolo_class: YoloClassArgs,
        cache: Option<&Arc<dyn ValueCache>>,
    ) -> anyhow::Result<Option<Arc<dyn PersonDetector>>> {
        if self.detector.is_none() && self.person_score.is_none() && self.detector_size.is_none() {
            return Ok(None);
        }
        let detector: Arc<dyn PersonDetector> =
            Arc::from(self.open_detector(device, precision, yolo_class)?);
        Ok(Some(match cache {
            Some(cache) => {
                Arc::new(CachedDetector::new(detector.describe_settings(), detector, cache.clone()))
            }
            None => detector,
        }))
    }

    pub fn open_detector(
        &self,
        device: &Device,
        precision: Precision,
        yolo_class: YoloClassArgs,
    ) -> anyhow::Result<Box<dyn PersonDetector>> {
        let name = self.detector.as_deref().unwrap_or(Path::new("detr"));
        if name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")) {
            let defaults = yolo::Settings::default();
            let settings = yolo::Settings {
                threshold: self.person_score.unwrap_or(defaults.threshold),
                size: self.detector_size.map(|size| size as usize),
                class: yolo_class.yolo_class.map(|class| class as usize),
                ..defaults
            };
            return Ok(Box::new(yolo::Yolo::open_with(name, settings)?));
        }
        let path = if name.as_os_str() == "detr" {
            let mut reporter = ProgressReporter::default();
            Hub::default()
                .fetch(DETR_R50, &mut |file, bytes| reporter.report_download(file, bytes))?
        } else {
            name.into()
        };
        let mut detr = DetrPersonDetector::open(path, device, precision)?;
        detr.threshold = self.person_score.unwrap_or(detr.threshold);
        if let Some(size) = self.detector_size {
            (detr.scaling, detr.max_upscale) = (DetrPersonDetector::create_scaling(size), u32::MAX);
            detr.tries_native_size = false;
        }
        Ok(Box::new(detr))
    }
}

#[derive(Clone, Copy, clap::Args)]
pub struct YoloClassArgs {
    /// The index of the person class in a YOLO model or YOLO labels [default: the class named "person", or 0]
    #[arg(long, value_name = "N")]
    pub yolo_class: Option<u32>,
}

// Settings that a box file does not store.
#[derive(clap::Args)]
pub struct BoxFileArgs {
    /// The times in --boxes are frame numbers, counted from 1
    #[arg(long, requires = "boxes")]
    frame_numbers: bool,
    /// The minimum score of a box in --boxes
    #[arg(long, value_name = "SCORE", requires = "boxes", value_parser = parse_fraction)]
    box_score: Option<f32>,
    #[command(flatten)]
    pub yolo_class: YoloClassArgs,
}

impl BoxFileArgs {
    pub fn to_settings(&self) -> BoxSettings {
        BoxSettings {
            frame_numbers: self.frame_numbers,
            annotation_fps: None,
            min_score: self.box_score.map(sfmvit::widen),
            yolo_class: Some(self.yolo_class.yolo_class.unwrap_or(0)),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Dataset")]
pub struct DatasetArgs {
    /// A directory of videos with time spans, boxes, classes, or a CVAT or Label Studio export; or a benchmark such as AVA, JHMDB or Kinetics
    #[arg(long, value_name = "DIR")]
    pub data: PathBuf,
    /// `published` samples Chaotic World as SFMViT's authors did [default: keyframes]
    #[arg(long, value_parser = ["keyframes", "published"])]
    pub protocol: Option<String>,
    /// Subtract this from the annotations' times: 900 for AVA's trimmed videos
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    pub time_offset: Option<f64>,
    /// The frame rate of videos that store none, such as frame directories [default: the dataset's fps.txt or convention]
    #[arg(long, value_parser = parse_positive)]
    pub fps: Option<f64>,
    /// The split number of a benchmark such as HMDB51 or JHMDB [default: 1]; or, for `test`, the split to score [default: test, else val]
    #[arg(long, value_parser = ["1", "2", "3", "train", "val", "test"])]
    pub split: Option<String>,
    /// Skip and count the videos that are missing or unreadable
    #[arg(long)]
    pub skip_unreadable: bool,
}

impl DatasetArgs {
    pub fn to_settings(&self) -> DataSettings {
        let is_published = self.protocol.as_deref() == Some("published");
        DataSettings {
            protocol: if is_published { Protocol::Published } else { Protocol::Keyframes },
            time_offset: self.time_offset.unwrap_or(0.0),
            fps: self.fps,
            split_number: self.split.as_ref().and_then(|split| split.parse().ok()).unwrap_or(1),
            skip_unreadable: self.skip_unreadable,
            shot_count: None,
        }
    }
}

/// The cache of boxes and crop features. A job also works without it.
pub fn open_cache() -> Option<Arc<dyn ValueCache>> {
    match DiskCache::open_default() {
        Ok(cache) => Some(Arc::new(cache)),
        Err(error) => {
            print_message(format!("warning: features are not cached: {error}"));
            None
        }
    }
}

#[derive(clap::Args)]
pub struct ViewArgs {
    /// The number of clips that a classifier averages, spread over the video [default: the model's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    clips: Option<u8>,
    /// The number of crops of each clip, for a classifier that crops [default: the model's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    crops: Option<u8>,
}

impl ViewArgs {
    pub fn resolve_views(&self, model: &Model) -> Views {
        let defaults = model.config().get_views();
        Views {
            clip_count: self.clips.unwrap_or(defaults.clip_count),
            crop_count: self.crops.unwrap_or(defaults.crop_count),
        }
    }
}

pub fn parse_positive(text: &str) -> anyhow::Result<f64> {
    let value: f64 = text.parse()?;
    ensure!(value.is_finite() && value > 0.0, "expected a finite number greater than 0");
    Ok(value)
}

pub fn parse_fraction(text: &str) -> anyhow::Result<f32> {
    let value: f32 = text.parse()?;
    ensure!((0.0..=1.0).contains(&value), "expected a number from 0 to 1");
    Ok(value)
}
