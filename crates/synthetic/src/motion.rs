//! Clips of one shape, whose classes differ only in motion.

use std::f64::consts::TAU;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rayon::prelude::*;

use crate::FPS;
use crate::canvas::{Canvas, Color, Rect, sample_background_color, sample_foreground_color};
use crate::error::{Result, check_range};
use crate::output::{create_directory, write_dataset, write_file};

const FRAME_SIZE: (i32, i32) = (128, 128);
const FRAME_COUNT: i32 = 32;
/// The 0-based index of the keyframe.
const KEYFRAME_INDEX: i32 = FRAME_COUNT / 2;
/// Pixels per frame, low enough that the shape stays within the frame.
const SPEED: f64 = 2.0;
/// The pulse period in frames.
const PULSE_PERIOD: f64 = 16.0;

const FPS_FILE: &str = "fps.txt";

const DESCRIPTION: &str =
    "Each clip shows one shape. Only the way that it moves tells its class.\n";

/// Clips of one shape on a plain background, each a directory of 32 frames of 128 × 128.
///
/// The classes are indistinguishable in the middle frame. A horizontal flip preserves the class.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MotionDataset {
    /// The number of training clips, from 4 to 10,000, balanced across classes. The default is 100.
    pub train_clip_count: u32,
    /// The number of held-out clips, with the same range and balance. The default is 60.
    pub test_clip_count: u32,
    /// The random seed.
    pub seed: u64,
}

impl Default for MotionDataset {
    fn default() -> Self {
        Self { train_clip_count: 100, test_clip_count: 60, seed: 0 }
    }
}

impl MotionDataset {
    /// The classes, in alphabetical order, which is also that of the label map.
    pub const CLASSES: [&str; 4] = ["down", "pulsing", "sideways", "up"];

    /// Writes `train/<class>/<video>`, `test/<class>/<video>` and `fps.txt` into `directory`. It
    /// overwrites only an existing synthetic dataset.
    pub fn write_classes(&self, directory: impl AsRef<Path>) -> Result<()> {
        let splits = self.sample_splits()?;
        let names @ [fps, train, test] = [FPS_FILE, "train", "test"];
        write_dataset(directory.as_ref(), DESCRIPTION, &names, |directory| {
            write_file(&directory.join(fps), format!("{FPS}\n"))?;
            for (name, clips) in [train, test].iter().zip(&splits) {
                write_clips(clips, |clip| {
                    directory.join(name).join(Self::CLASSES[clip.class as usize])
                })?;
            }
            Ok(())
        })
    }

    /// Writes the same clips as a detection dataset: `videos/`, `train.csv`, `val.csv`, `fps.txt`
    /// and `labels.txt`. Each clip has one box, on its middle frame at 0.64 s.
    pub fn write_boxes(&self, directory: impl AsRef<Path>) -> Result<()> {
        let splits = self.sample_splits()?;
        let names @ [fps, videos, labels, val, train] =
            [FPS_FILE, "videos", "labels.txt", "val.csv", "train.csv"];
        write_dataset(directory.as_ref(), DESCRIPTION, &names, |directory| {
            write_file(&directory.join(fps), format!("{FPS}\n"))?;
            write_file(&directory.join(labels), Self::CLASSES.join("\n") + "\n")?;
            for (name, clips) in [train, val].iter().zip(&splits) {
                write_clips(clips, |_| directory.join(videos))?;
                let rows: String = clips.iter().map(Clip::format_annotation).collect();
                write_file(&directory.join(name), rows)?;
            }
            Ok(())
        })
    }

    fn sample_splits(&self) -> Result<[Vec<Clip>; 2]> {
        check_range("train_clip_count", self.train_clip_count, 4..=10_000)?;
        check_range("test_clip_count", self.test_clip_count, 4..=10_000)?;
        let mut rng = Rng::with_seed(self.seed);
        let train = sample_split("train", self.train_clip_count, rng.fork());
        let test = sample_split("test", self.test_clip_count, rng.fork());
        Ok([train, test])
    }
}

fn sample_split(id_prefix: &str, clip_count: u32, mut rng: Rng) -> Vec<Clip> {
    let classes = [Class::Down, Class::Pulsing, Class::Sideways, Class::Up];
    let mut clips = Vec::new();
    for (number, class) in (1..=clip_count).zip(classes.into_iter().cycle()) {
        clips.push(Clip::sample(format!("{id_prefix}{number:04}"), class, &mut rng));
    }
    clips
}

fn write_clips(
    clips: &[Clip],
    get_parent_directory: impl Fn(&Clip) -> PathBuf + Sync,
) -> Result<()> {
    clips.par_iter().try_for_each(|clip| {
        let directory = get_parent_directory(clip).join(&clip.id);
        create_directory(&directory)?;
        for frame_index in 0..FRAME_COUNT {
            clip.draw_frame(frame_index)
                .save_png(&directory.join(format!("{:06}.png", frame_index + 1)))?;
        }
        Ok(())
    })
}

/// In the order of [`MotionDataset::CLASSES`].
#[derive(Clone, Copy)]
enum Class {
    Down,
    Pulsing,
    Sideways,
    Up,
}

struct Clip {
    id: String,
    class: Class,
    background_color: Color,
    color: Color,
    is_round: bool,
    /// The centre and radius are those of the middle frame.
    center: [f64; 2],
    radius: f64,
    /// 1 or -1: right or left, growing or shrinking.
    sign: f64,
}

impl Clip {
    fn sample(id: String, class: Class, rng: &mut Rng) -> Self {
        Self {
            id,
            class,
            background_color: sample_background_color(rng),
            color: sample_foreground_color(rng),
            is_round: rng.bool(),
            center: [(); 2].map(|()| rng.u8(50..=78).into()),
            radius: rng.u8(13..=18).into(),
            sign: if rng.bool() { 1.0 } else { -1.0 },
        }
    }

    fn compute_box(&self, frame_index: i32) -> Rect {
        let frame_offset = f64::from(frame_index - KEYFRAME_INDEX);
        let ([mut x, mut y], mut radius) = (self.center, self.radius);
        match self.class {
            Class::Down => y += SPEED * frame_offset,
            Class::Pulsing => {
                radius *= 1.0 + 0.4 * self.sign * (TAU * frame_offset / PULSE_PERIOD).sin()
            }
            Class::Sideways => x += self.sign * SPEED * frame_offset,
            Class::Up => y -= SPEED * frame_offset,
        }
        let [x, y, radius] = [x, y, radius].map(|length| length.round() as i32);
        Rect::new(x - radius, y - radius, 2 * radius, 2 * radius)
    }

    fn draw_frame(&self, frame_index: i32) -> Canvas {
        let mut canvas = Canvas::new(FRAME_SIZE, self.background_color);
        let fill_shape = if self.is_round { Canvas::fill_ellipse } else { Canvas::fill_rectangle };
        fill_shape(&mut canvas, self.compute_box(frame_index), self.color);
        canvas
    }

    fn format_annotation(&self) -> String {
        let seconds = f64::from(KEYFRAME_INDEX) / f64::from(FPS);
        let corners = self.compute_box(KEYFRAME_INDEX).format_corners(FRAME_SIZE);
        format!("{},{seconds},{corners},{},0\n", self.id, self.class as u8 + 1)
    }
}
