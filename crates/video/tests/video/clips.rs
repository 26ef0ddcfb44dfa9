use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sfmvit_video::{Clips, Error, Frame, Keyframes, Moment, Sampling, Video};

use crate::common::{collect_clips, create_tiny_sampling, decode_index, decode_indices};

fn create_frame(index: usize) -> Frame {
    Frame::new(2, 2, vec![index as u8; 12]).unwrap()
}

fn create_video(frame_count: usize, fps: f64) -> Video {
    Video::from_frames("test", (0..frame_count).map(create_frame), fps).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The expected frames are computed with integer arithmetic only.
    #[test]
    fn clips_contain_frames_at_sample_times(
        video_length in 1..200i64,
        fps in prop::sample::select(vec![1i64, 10, 24, 25, 30, 60]),
        model_fps in prop::sample::select(vec![25i64, 30]),
        interval_tenths in 1..30i64,
        clip_length in 0..34i64,
        stride in 1..5i64,
    ) {
        let sampling = Sampling {
            frame_count: clip_length as usize,
            stride: stride as usize,
            fps: model_fps as f64,
            ..create_tiny_sampling()
        };
        let keyframes = Keyframes::Every(interval_tenths as f64 / 10.0);
        let video = create_video(video_length as usize, fps as f64);
        let clips = collect_clips(video, sampling, keyframes).unwrap();
        let clip_count = (video_length * 10 - 1) / (interval_tenths * fps) + 1;
        prop_assert_eq!(clips.len() as i64, clip_count);
        for (k, clip) in (0..).zip(&clips) {
            let get_frame_index = |steps: i64| {
                let ticks = k * interval_tenths * model_fps + steps * stride * 10;
                (ticks * fps).div_euclid(10 * model_fps).clamp(0, video_length - 1)
            };
            let expected: Vec<_> =
                (0..clip_length).map(|i| get_frame_index(i - clip_length / 2)).collect();
            let time = (k * interval_tenths) as f64 / 10.0;
            prop_assert_eq!((clip.index as i64, clip.time), (k, time));
            prop_assert_eq!(decode_indices(clip), expected);
            prop_assert_eq!(decode_index(clip.keyframe.as_ref().unwrap()), get_frame_index(0));
        }
    }
}

#[test]
fn clips_sort_listed_keyframes_and_keep_indices() {
    let moments =
        vec![Moment::Seconds(3.0), Moment::Frame(51), Moment::Seconds(2.0), Moment::Frame(1)];
    let clips =
        collect_clips(create_video(100, 25.0), create_tiny_sampling(), Keyframes::At(moments))
            .unwrap();
    let order: Vec<_> = clips.iter().map(|clip| (clip.index, clip.time)).collect();
    assert_eq!(order, [(3, 0.0), (1, 2.0), (2, 2.0), (0, 3.0)]);
    assert_eq!(decode_indices(&clips[1]), (18..82).step_by(2).collect::<Vec<_>>());
}

#[test]
fn clips_share_overlapping_frames_and_omit_keyframes_by_default() {
    let mut clips =
        Clips::new(create_video(100, 25.0), create_tiny_sampling(), Keyframes::Every(0.08))
            .unwrap();
    let (a, b) = (clips.next().unwrap().unwrap(), clips.next().unwrap().unwrap());
    assert!(std::ptr::eq(a.frames[21].pixels(), b.frames[20].pixels()));
    assert_eq!(a.keyframe, None);
}

#[test]
fn clips_report_keyframe_past_end() {
    for moment in [Moment::Seconds(4.0), Moment::Seconds(902.0), Moment::Frame(101)] {
        let moments = Keyframes::At(vec![Moment::Seconds(3.99), moment]);
        let mut clips =
            Clips::new(create_video(100, 25.0), create_tiny_sampling(), moments).unwrap();
        assert_eq!(clips.next().unwrap().unwrap().index, 0);
        let error = clips.next().unwrap().unwrap_err();
        assert!(matches!(error, Error::KeyframeOutOfRange { index: 1, .. }));
        let message = error.to_string();
        assert!(message.contains(&moment.to_string()) && message.contains("4.000 s"));
        assert!(clips.next().is_none());
    }
}

#[test]
fn clips_reject_invalid_settings() {
    let at = |moment| Keyframes::At(vec![moment]);
    for (sampling, keyframes) in [
        (create_tiny_sampling(), Keyframes::Every(0.0)),
        (create_tiny_sampling(), Keyframes::Every(f64::NAN)),
        (create_tiny_sampling(), at(Moment::Seconds(-1.0))),
        (create_tiny_sampling(), at(Moment::Seconds(f64::NAN))),
        (create_tiny_sampling(), at(Moment::Frame(0))),
        (Sampling { stride: 0, ..create_tiny_sampling() }, Keyframes::Every(1.0)),
        (Sampling { fps: 0.0, ..create_tiny_sampling() }, Keyframes::Every(1.0)),
    ] {
        let error = Clips::new(create_video(1, 25.0), sampling, keyframes).unwrap_err();
        assert!(matches!(error, Error::InvalidArgument { .. }), "{error}");
    }
    assert!(Video::from_frames("none", [], 25.0).is_err());
}

#[test]
fn clips_bound_prefetch_for_infinite_video() {
    let consumed_count = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&consumed_count);
    let frames =
        std::iter::repeat_with(move || create_frame(counter.fetch_add(1, Ordering::Relaxed)));
    let video = Video::from_frames("infinite", frames, 25.0).unwrap();
    let clips = Clips::new(video, create_tiny_sampling(), Keyframes::Every(1.0)).unwrap();
    assert_eq!(clips.take(10).count(), 10);
    assert!(consumed_count.load(Ordering::Relaxed) < 15 * 25);
}

#[test]
fn scan_rejects_frame_size_mismatch() {
    let frames = [create_frame(0), Frame::new(1, 1, vec![0; 3]).unwrap()];
    let error = Video::from_frames("test", frames, 25.0).unwrap().scan().unwrap_err();
    assert!(error.to_string().starts_with("frame 2 of test is 1 x 1"));
}

#[test]
#[should_panic(expected = "camera unplugged")]
fn clips_propagate_frame_iterator_panic() {
    let frames = (0..9).inspect(|&i| assert!(i < 5, "camera unplugged"));
    let video = Video::from_frames("test", frames.map(create_frame), 25.0).unwrap();
    let _ = collect_clips(video, create_tiny_sampling(), Keyframes::Every(1.0));
}
