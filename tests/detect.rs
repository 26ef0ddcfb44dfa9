//! [`ActionDetector::detect`] with a custom person detector.

use std::thread;

use sfmvit::models::Preset;
use sfmvit::{
    ActionDetector, BoundingBox, Device, Frame, Keyframe, Model, PersonDetection, PersonDetector,
    Precision, Video,
};

const SCORES: [Option<f32>; 3] = [Some(0.75), None, Some(0.875)];

/// Detects one person for each of [`SCORES`].
struct FixedDetector;

impl PersonDetector for FixedDetector {
    fn detect_people(
        &self,
        frames: &[Frame],
    ) -> sfmvit::inference::Result<Vec<Vec<PersonDetection>>> {
        let mut people = Vec::new();
        for (left, score) in [0.0, 0.3, 0.6].into_iter().zip(SCORES) {
            let bounds = BoundingBox::new(left, 0.1, left + 0.25, 0.9).unwrap();
            people.push(PersonDetection { bounds, score });
        }
        Ok(vec![people; frames.len()])
    }
}

fn create_detector() -> ActionDetector {
    let model = Model::random(Preset::SfmvitTiny.to_config(), 0).unwrap();
    let detector = ActionDetector::new(&model, &Device::flex(), Precision::F32).unwrap();
    detector.with_person_detector(FixedDetector)
}

/// Two seconds of grey frames.
fn create_video() -> Video {
    let frame = Frame::new(64, 48, vec![128; 64 * 48 * 3]).unwrap();
    Video::from_frames("grey", vec![frame; 50], 25.0).unwrap()
}

#[test]
fn detect_iterator_moves_to_another_thread_and_outlives_detector() {
    let detector = create_detector();
    let expected: Vec<Keyframe> = detector.detect(create_video()).map(Result::unwrap).collect();
    assert_eq!(expected.len(), 2);

    let mut keyframes = detector.detect(create_video()).map(Result::unwrap);
    drop(detector);
    assert_eq!(keyframes.next().unwrap(), expected[0]);
    let remaining = thread::spawn(move || Vec::from_iter(keyframes)).join().unwrap();
    assert_eq!(remaining, expected[1..]);
}

#[test]
fn detect_copies_person_detector_scores_to_actors() {
    let get_scores =
        |keyframe: Keyframe| Vec::from_iter(keyframe.actors.iter().map(|actor| actor.score));
    let keyframes = create_detector().detect(create_video()).map(Result::unwrap);
    assert_eq!(Vec::from_iter(keyframes.map(get_scores)), [SCORES; 2]);
}
