//! Evaluates the tracker against the person ids in a Chaotic World annotation file.
//!
//! `cargo run -p sfmvit-tracking --example links -- chaos_test_1fps.csv`
//!
//! A link connects a box to the previous box with the same id. A ground-truth link spans at most
//! [`Tracker::max_age`] seconds.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;

use sfmvit_tracking::{BoundingBox, Tracker};

/// Boxes by video id, frame number and person id.
type GroundTruth<'a> = BTreeMap<&'a str, BTreeMap<u32, BTreeMap<&'a str, BoundingBox>>>;

fn parse_annotations(text: &str) -> Result<GroundTruth<'_>, Box<dyn Error>> {
    let mut ground_truth = GroundTruth::new();
    for line in text.lines() {
        let [video, frame, x1, y1, x2, y2, _, person, ..] = line.split(',').collect::<Vec<_>>()[..]
        else {
            return Err(format!("expected at least 8 columns in {line:?}").into());
        };
        let bounds = BoundingBox::new(x1.parse()?, y1.parse()?, x2.parse()?, y2.parse()?)?;
        let keyframe = ground_truth.entry(video).or_default().entry(frame.parse()?).or_default();
        keyframe.insert(person, bounds);
    }
    Ok(ground_truth)
}

fn main() -> Result<(), Box<dyn Error>> {
    let text =
        std::fs::read_to_string(std::env::args().nth(1).ok_or("usage: links ANNOTATIONS.csv")?)?;
    let (mut ground_truth_count, mut predicted_count, mut correct_count) = (0, 0, 0);
    for keyframes in parse_annotations(&text)?.into_values() {
        let mut tracker = Tracker::new(1.0);
        let (mut last_occurrence, mut person_by_track) = (HashMap::new(), HashMap::new());
        for (frame, people) in keyframes {
            let time = f64::from(frame) / 25.0;
            let boxes: Vec<_> = people.values().copied().collect();
            for (person, id) in people.into_keys().zip(tracker.update(time, &boxes)?) {
                let previous = last_occurrence.insert(person, (time, id));
                let previous =
                    previous.filter(|(previous_time, _)| time - previous_time <= tracker.max_age());
                let previous_person = person_by_track.insert(id, person);
                ground_truth_count += u32::from(previous.is_some());
                predicted_count += u32::from(previous_person.is_some());
                correct_count += u32::from(
                    previous_person == Some(person)
                        && previous.is_some_and(|(_, previous_id)| previous_id == id),
                );
            }
        }
    }
    let to_percent = |total: u32| 100.0 * f64::from(correct_count) / f64::from(total);
    println!(
        "recall: {:.1}% of {ground_truth_count} ground-truth links",
        to_percent(ground_truth_count)
    );
    println!("precision: {:.1}% of {predicted_count} predicted links", to_percent(predicted_count));
    Ok(())
}
