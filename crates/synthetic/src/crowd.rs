//! The crowd dataset's videos and annotation files.

use std::path::Path;

use fastrand::Rng;
use rayon::prelude::*;

use crate::FPS;
use crate::canvas::Rect;
use crate::error::{Result, check_range};
use crate::output::{create_directory, write_dataset, write_file};
use crate::scene::{FRAME_SIZE, Scene, sample_person_box};

/// The number of a scene's frames on each side of its keyframe.
const SCENE_RADIUS: u32 = FPS / 2;
const FRAMES_DIRECTORY: &str = "frames";
const LABELS_FILE: &str = "list_action.pbtxt";
const EXCLUSION_FILES: [&str; 2] = ["chaos_train_exclude.csv", "chaos_test_exclude.csv"];
const TRAIN_FILE: &str = "chaos_train_1fps.csv";
const TEST_FILE: &str = "chaos_test_1fps.csv";

const DESCRIPTION: &str = "\
It has Chaotic World's file layout, and none of its videos or annotations.

Each second is a new scene, with a keyframe in its middle. Everyone stands, walks or jumps. One
person may wave a flag, and then the others who stand are watching.

noisy_boxes.csv holds the test boxes as a person detector might find them, in AVA form.
";

/// A dataset of drawn figures in Chaotic World's file layout: 320 × 180 frames and one
/// keyframe per second.
///
/// Each second is a new scene of 2 to 4 people. A clip is within one scene if it extends at most
/// 12 frames to either side of the keyframe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CrowdDataset {
    /// The number of training videos, from 1 to 1,000. The default is 20.
    pub train_video_count: u32,
    /// The number of test videos, from 1 to 1,000. The default is 5.
    pub test_video_count: u32,
    /// Each video's duration and scene count, from 1 to 1,000. The default is 20.
    pub duration_seconds: u32,
    /// The random seed.
    pub seed: u64,
}

impl Default for CrowdDataset {
    fn default() -> Self {
        Self { train_video_count: 20, test_video_count: 5, duration_seconds: 20, seed: 0 }
    }
}

impl CrowdDataset {
    /// The actions, in the label map's order. Each person has one of the first three, which differ
    /// only in motion. The last is standing while another person waves a flag.
    pub const ACTIONS: [&str; 5] = ["stand", "walk", "jump", "wave a flag", "watch a flag-waver"];

    /// The file with the test split's jittered boxes and some false positives, timed in seconds.
    pub const NOISY_BOXES_FILE: &str = "noisy_boxes.csv";

    /// Writes the dataset into `directory`. It overwrites only an existing synthetic dataset.
    pub fn write(&self, directory: impl AsRef<Path>) -> Result<()> {
        check_range("train_video_count", self.train_video_count, 1..=1000)?;
        check_range("test_video_count", self.test_video_count, 1..=1000)?;
        check_range("duration_seconds", self.duration_seconds, 1..=1000)?;
        let mut rng = Rng::with_seed(self.seed);
        let train = self.sample_split("TRAIN", self.train_video_count, rng.fork());
        let test = self.sample_split("TEST", self.test_video_count, rng.fork());

        let names = [
            FRAMES_DIRECTORY,
            LABELS_FILE,
            Self::NOISY_BOXES_FILE,
            EXCLUSION_FILES[0],
            EXCLUSION_FILES[1],
            TEST_FILE,
            TRAIN_FILE,
        ];
        write_dataset(directory.as_ref(), DESCRIPTION, &names, |directory| {
            let frames_directory = directory.join(FRAMES_DIRECTORY);
            train
                .par_iter()
                .chain(&test)
                .try_for_each(|video| video.write_frames(&frames_directory))?;
            let write_text = |name, text: String| write_file(&directory.join(name), text);
            write_text(LABELS_FILE, format_label_map())?;
            let noisy_boxes = test.iter().map(|video| video.format_noisy_boxes(&mut rng));
            write_text(Self::NOISY_BOXES_FILE, noisy_boxes.collect())?;
            for name in EXCLUSION_FILES {
                write_text(name, String::new())?;
            }
            write_text(TEST_FILE, test.iter().map(Video::format_annotations).collect())?;
            write_text(TRAIN_FILE, train.iter().map(Video::format_annotations).collect())
        })
    }

    fn sample_split(&self, id_prefix: &str, video_count: u32, mut rng: Rng) -> Vec<Video> {
        let mut videos = Vec::new();
        for number in 1..=video_count {
            let scenes = (0..self.duration_seconds).map(|_| Scene::sample(&mut rng)).collect();
            videos.push(Video { id: format!("{id_prefix}{number:03}"), scenes });
        }
        videos
    }
}

fn format_label_map() -> String {
    let mut text = String::new();
    for (id, name) in (1..).zip(CrowdDataset::ACTIONS) {
        text += &format!("label {{\n  name: \"{name}\"\n  label_id: {id}\n}}\n");
    }
    text
}

struct Video {
    id: String,
    scenes: Vec<Scene>,
}

impl Video {
    /// Iterates over each scene's keyframe number and the scene.
    fn iter_keyframes(&self) -> impl Iterator<Item = (u32, &Scene)> {
        (1..).map(|second| second * FPS).zip(&self.scenes)
    }

    fn write_frames(&self, frames_directory: &Path) -> Result<()> {
        let directory = frames_directory.join(&self.id);
        create_directory(&directory)?;
        let get_path = |number: u32| directory.join(format!("{}_{number:06}.png", self.id));
        for number in 1..FPS - SCENE_RADIUS {
            self.scenes[0].draw_background().save_png(&get_path(number))?;
        }
        for (keyframe, scene) in self.iter_keyframes() {
            for number in keyframe - SCENE_RADIUS..=keyframe + SCENE_RADIUS {
                scene.draw_frame(number as i32 - keyframe as i32).save_png(&get_path(number))?;
            }
        }
        Ok(())
    }

    fn format_annotations(&self) -> String {
        let (mut text, mut person_id) = (String::new(), 0);
        for (keyframe, scene) in self.iter_keyframes() {
            let (first, last) = (keyframe - SCENE_RADIUS, keyframe + SCENE_RADIUS + 1);
            let times = [keyframe, first, last].map(|frame| f64::from(frame) / f64::from(FPS));
            let times = times.map(|seconds| format!("{seconds:?}")).join(",");
            for (index, person) in scene.people.iter().enumerate() {
                person_id += 1;
                let row_prefix = format!(
                    "{},{keyframe:06},{}",
                    self.id,
                    person.bounds.format_corners(FRAME_SIZE)
                );
                for action in scene.get_actions(index) {
                    text += &format!(
                        "{row_prefix},{},{person_id},{first},{last},{times}\n",
                        action as u8
                    );
                }
            }
        }
        text
    }

    fn format_noisy_boxes(&self, rng: &mut Rng) -> String {
        let mut text = String::new();
        for (keyframe, scene) in self.iter_keyframes() {
            let people = scene.people.iter();
            let mut boxes: Vec<_> =
                people.map(|person| (jitter_box(person.bounds, rng), rng.u8(85..=99))).collect();
            if rng.f32() < 0.15 {
                boxes.push((sample_person_box(rng), rng.u8(70..=85)));
            }
            for (bounds, score_percent) in boxes {
                let (seconds, corners) = (keyframe / FPS, bounds.format_corners(FRAME_SIZE));
                text += &format!("{},{seconds:04},{corners},,0.{score_percent}\n", self.id);
            }
        }
        text
    }
}

/// Moves each edge by up to 4 pixels, so that the box still matches its ground truth.
fn jitter_box(Rect { x, y, width, height }: Rect, rng: &mut Rng) -> Rect {
    let [left, top, right, bottom] = [(); 4].map(|()| rng.i32(-4..=4));
    Rect::new(x + left, y + top, width - left + right, height - top + bottom)
}
