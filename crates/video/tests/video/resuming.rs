use std::path::Path;

use sfmvit_video::{Clip, ClipOptions, Clips, Error, Keyframes, Moment, Result, Sampling, Video};
use tempfile::tempdir;

use crate::common::{
    build_counter_arguments, create_tiny_sampling, decode_index, decode_indices, generate_file,
};

fn read_clips_with_skip(
    skip: usize,
    path: &Path,
    sampling: Sampling,
    keyframes: &Keyframes,
) -> Result<Vec<Clip>> {
    let options = ClipOptions { full_keyframes: true, skip };
    Clips::with_options(Video::open(path)?, sampling, keyframes.clone(), options)?.collect()
}

/// A timestamp gap that exceeds the selection margin and starts long before the clips inside it.
const GAP_FILTER: &str = "-vf select=not(between(n\\,20\\,69))";

#[test]
fn skip_matches_suffix_of_full_pass() {
    let directory = tempdir().unwrap();
    let by_time = [3.0, 0.5, 2.5, 2.5, 0.0].map(Moment::Seconds);
    let by_number = [40, 2, 21, 20].map(Moment::Frame);
    let sampling = Sampling { frame_count: 8, ..create_tiny_sampling() };
    for (name, options) in [("even.mkv", "-output_ts_offset 7"), ("gap.mkv", GAP_FILTER)] {
        let path = generate_file(
            &directory,
            name,
            &format!("{} {options}", build_counter_arguments("25")),
        );
        let lists = [by_time.to_vec(), [&by_time[..], &by_number].concat()].map(Keyframes::At);
        for keyframes in lists.into_iter().chain([Keyframes::Every(0.8)]) {
            let full_pass = read_clips_with_skip(0, &path, sampling, &keyframes).unwrap();
            for skip in [2, 3, full_pass.len() - 1, full_pass.len() + 1] {
                let resumed = read_clips_with_skip(skip, &path, sampling, &keyframes).unwrap();
                assert_eq!(
                    resumed,
                    full_pass[skip.min(full_pass.len())..],
                    "{name} {keyframes:?} {skip}"
                );
            }
        }
    }
}

#[test]
fn skip_still_reports_out_of_range_keyframe() {
    let directory = tempdir().unwrap();
    let path = generate_file(&directory, "a.mkv", &build_counter_arguments("25"));
    let keyframes = Keyframes::At([1.0, 4.2].map(Moment::Seconds).into());
    let resumed = read_clips_with_skip(1, &path, create_tiny_sampling(), &keyframes);
    assert!(matches!(resumed, Err(Error::KeyframeOutOfRange { index: 1, .. })), "{resumed:?}");
}

#[test]
fn sparse_clips_match_full_decode() {
    let directory = tempdir().unwrap();
    for (name, fps, options) in [("a.mkv", "30000/1001", ""), ("gap.mkv", "25", GAP_FILTER)] {
        let path =
            generate_file(&directory, name, &format!("{} {options}", build_counter_arguments(fps)));
        let all_frames: Vec<_> = Video::open(&path).unwrap().frames().unwrap().flatten().collect();
        let get_frame_index_at = |time: f64| {
            decode_index(
                &all_frames
                    .iter()
                    .rfind(|timed| timed.time <= time + 1e-6)
                    .unwrap_or(&all_frames[0])
                    .frame,
            )
        };
        let sparse = [0.0, 0.1, 1.3, 2.0, 3.1].map(Moment::Seconds).into();
        // More ranges than `MAX_RANGE_COUNT`, so that they are merged.
        let dense =
            (0..300).map(|i| Moment::Seconds(f64::from(i / 150 * 3) + f64::from(i % 150) / 999.0));
        let schedules =
            [Keyframes::Every(0.7), Keyframes::At(sparse), Keyframes::At(dense.collect())];
        for (frame_count, keyframes) in
            schedules.iter().flat_map(|schedule| [(0, schedule), (3, schedule)])
        {
            let sampling = Sampling { frame_count, ..create_tiny_sampling() };
            let actual = read_clips_with_skip(0, &path, sampling, keyframes).unwrap();
            assert!(actual.len() >= 5);
            for clip in actual {
                assert_eq!(
                    decode_index(clip.keyframe.as_ref().unwrap()),
                    get_frame_index_at(clip.time)
                );
                let expected = (0..frame_count)
                    .map(|i| get_frame_index_at(clip.time + sampling.get_frame_offset(i)));
                assert_eq!(decode_indices(&clip), expected.collect::<Vec<_>>());
            }
        }
    }
}
