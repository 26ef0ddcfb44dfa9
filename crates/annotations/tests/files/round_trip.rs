use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sfmvit_annotations::{
    AvaWriter, BoundingBox, BoxFile, BoxSettings, Detection, DetectionReader, KeyframeId,
    Prediction, TimeUnit,
};
use sfmvit_core::widen;

use crate::{create_box, read_content};

fn generate_detection() -> impl Strategy<Value = Detection> {
    let video = "[-=+@#',;|\"a1.é街]([-=',;|\"\t a1.街]{0,6}[a1,;'\"])?";
    let seconds = prop_oneof![
        (0..5000).prop_map(f64::from),
        (0..5000).prop_map(|ms| f64::from(ms) / 1000.0),
        0.0..1e6
    ];
    let corners = [-0.1..=0.5, 0.0..=0.5, 0.5..=1.0, 0.5..=1.1];
    let score = prop_oneof![0.0..1.0, prop::num::f64::NORMAL | prop::num::f64::ZERO];
    (video, seconds, corners, any::<u32>(), score).prop_map(
        |(video, seconds, corners, action, score)| Detection {
            keyframe: KeyframeId::new(video, seconds).unwrap(),
            prediction: Prediction { bounds: create_box(corners), action, score },
        },
    )
}

fn format_box_row(video: &str, seconds: f64) -> std::io::Result<String> {
    let mut writer = AvaWriter::new(Vec::new());
    writer.write_box(video, seconds, BoundingBox::clipped([-0.2, 0.1, f32::NAN, 7.0]), None)?;
    Ok(String::from_utf8(writer.finish()?).unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn write_detection_round_trips(rows in prop::collection::vec(generate_detection(), 0..6)) {
        let mut writer = AvaWriter::new(Vec::new());
        for row in &rows {
            writer.write_detection(&row.keyframe.video, row.keyframe.time.seconds(), &row.prediction)?;
        }
        let actual: Vec<_> = read_content(writer.finish()?, |path| DetectionReader::open(path, TimeUnit::Seconds)?.collect())?;
        prop_assert_eq!(actual, rows);
    }

    #[test]
    fn write_box_round_trips(row in generate_detection(), has_score: bool) {
        let Detection { keyframe, prediction } = row;
        let mut writer = AvaWriter::new(Vec::new());
        writer.write_box(&keyframe.video, keyframe.time.seconds(), prediction.bounds, has_score.then_some(prediction.score))?;
        let file = read_content(writer.finish()?, |path| BoxFile::read(path, &BoxSettings::default()))?;
        let actual = &file.video(&keyframe.video).unwrap().as_timed().unwrap()[0];
        prop_assert_eq!((actual.seconds, &actual.boxes[..]), (keyframe.time.seconds(), &[prediction.bounds][..]));
    }

    #[test]
    fn widen_is_lossless_and_monotonic(value in prop::num::f32::NORMAL | prop::num::f32::SUBNORMAL) {
        prop_assert_eq!(widen(value) as f32, value);
        prop_assert!(widen(value) < widen(value.next_up()));
    }
}

#[test]
fn write_box_escapes_formulas_but_not_ava_ids() {
    let cells = [
        ("=1+1", "\"'=1+1\""),
        ("-SUM(A1)", "\"'-SUM(A1)\""),
        ("@a", "\"'@a\""),
        ("a;=b", "\"a;=b\""),
        ("-5KQ_6BB-C4", "-5KQ_6BB-C4"),
    ];
    for (video, cell) in cells {
        assert_eq!(format_box_row(video, 2.5).unwrap(), format!("{cell},0002.5,0,0.1,0,1,,\n"));
    }
}

#[test]
fn write_box_rejects_invalid_rows() {
    assert!(format_box_row(" ", 1.0).is_err());
    assert!(format_box_row("a\nb", 1.0).is_err());
    assert!(format_box_row("v", -1.0).is_err());
    let mut writer = AvaWriter::new(Vec::new());
    assert!(writer.write_box("v", 1.0, create_box([0.0; 4]), Some(f64::NAN)).is_err());
    assert_eq!(writer.finish().unwrap(), b"");
    assert!(serde_json::from_str::<BoundingBox>("[0, 0, 320, 180]").is_err());
}
