//! Damaged files, clock jumps, and valid files that resemble them.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use sfmvit_video::{
    Clip, ClipOptions, Clips, Error, Indexed, Keyframes, Moment, Result, Sampling, Video,
};
use tempfile::{TempDir, tempdir};

use crate::common::{create_tiny_sampling, generate_file, read_frames, serve_bytes};

const PATTERN: &str = "-f lavfi -i testsrc2=s=160x90:r=25:d=10 -g 25";
const H264: &str = "-c:v libx264 -preset veryfast";

/// Splits an iterator into its successful items and its final error.
fn split_error<T>(items: impl Iterator<Item = Result<T>>) -> (Vec<T>, Option<Error>) {
    let mut items: Vec<_> = items.collect();
    let error = items.pop_if(|item| item.is_err()).and_then(Result::err);
    (items.into_iter().map(Result::unwrap).collect(), error)
}

fn read_clips(video: Video, keyframes: Keyframes, skip: usize) -> (Vec<Clip>, Option<Error>) {
    let (sampling, options) = (
        Sampling { frame_count: 4, ..create_tiny_sampling() },
        ClipOptions { full_keyframes: false, skip },
    );
    split_error(Clips::with_options(video, sampling, keyframes, options).unwrap())
}

fn get_times(clips: &[Clip]) -> Vec<f64> {
    clips.iter().map(|clip| clip.time).collect()
}

fn get_missing(error: Option<Error>) -> Vec<Range<f64>> {
    assert!(error.as_ref().is_some_and(Error::is_invalid_video), "{error:?}");
    let Some(Error::Damaged { missing, .. }) = error else { panic!("{error:?}") };
    missing
}

fn modify_file(path: &Path, modify: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    modify(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn zero_middle_third(bytes: &mut [u8]) {
    let third = bytes.len() / 3;
    bytes[third..2 * third].fill(0);
}

fn remove_middle_packets(bytes: &mut Vec<u8>) {
    let third = bytes.len() / 188 / 3 * 188;
    bytes.drain(third..2 * third);
}

/// Checks every reader on a 10 s file that lacks the frame at `lost_time` and contains the one at
/// `kept_time`.
fn assert_damage_is_reported(path: &Path, lost_time: f64, kept_time: f64) {
    let open = || Video::open(path).unwrap();
    let (decoded, error) = split_error(open().frames().unwrap());
    assert!(error.is_some(), "{path:?}");
    let missing = get_missing(error);
    let is_missing = |time: f64| missing.iter().any(|range| range.contains(&(time + 0.001)));
    assert!(is_missing(lost_time) && !is_missing(kept_time), "{path:?} {missing:?}");
    // Every frame is either decoded, with its original time and number, or reported.
    let expected: Vec<u64> = (1..=250).filter(|n| !is_missing((n - 1) as f64 / 25.0)).collect();
    assert_eq!(Vec::from_iter(decoded.iter().map(|timed| timed.number)), expected, "{path:?}");
    assert!(decoded.iter().all(|timed| timed.time == (timed.number - 1) as f64 / 25.0));

    let (clips, error) = read_clips(open(), Keyframes::Every(1.0), 0);
    let expected: Vec<_> = (0..10).map(f64::from).filter(|&time| !is_missing(time)).collect();
    assert_eq!(get_times(&clips), expected, "{path:?}");
    assert_eq!(get_missing(error), missing, "{path:?}");
    assert_eq!(get_missing(open().scan().err()), missing, "{path:?}");
    let error = Indexed::open(path, 25.0).expect_err(path.to_str().unwrap());
    assert_eq!(get_missing(Some(error)), missing, "{path:?}");
}

#[test]
fn readers_report_zeroed_range_in_every_container() {
    let directory = tempdir().unwrap();
    for (name, options) in [
        ("a.mp4", H264),
        ("vp9.mp4", "-c:v libvpx-vp9 -deadline realtime -cpu-used 8"),
        ("a.mkv", H264),
        ("a.ts", H264),
        ("a.flv", H264),
        ("a.avi", "-c:v mpeg4"),
    ] {
        let path = generate_file(&directory, name, &format!("{PATTERN} {options}"));
        modify_file(&path, |bytes| zero_middle_third(bytes));
        assert_damage_is_reported(&path, 5.0, 9.0);
    }
}

#[test]
fn readers_report_damage_at_start_and_end() {
    let directory = tempdir().unwrap();
    for (name, options) in [
        ("a.mp4", "-movflags faststart"),
        ("fragments.mp4", "-movflags frag_keyframe+empty_moov"),
        ("a.mkv", ""),
        ("a.ts", ""),
        ("a.avi", "-bf 0"),
    ] {
        let path = generate_file(&directory, name, &format!("{PATTERN} {H264} {options}"));
        let bytes = fs::read(&path).unwrap();
        // ffmpeg 4 cannot open a file that ends in a fragment header, so truncate inside the
        // fragment's data.
        let fragment = bytes[..bytes.len() / 2].windows(4).rposition(|tag| tag == b"moof");
        let prefix = &bytes[..fragment.map_or(bytes.len() / 2 + 7, |offset| offset + 5000)];
        fs::write(&path, prefix).unwrap();
        assert_damage_is_reported(&path, 9.0, 2.0);
        // An interrupted download into a preallocated file.
        fs::write(&path, [prefix, &vec![0; bytes.len() - prefix.len()]].concat()).unwrap();
        assert_damage_is_reported(&path, 9.0, 2.0);
    }
    let path = generate_file(&directory, "start.mp4", &format!("{PATTERN} {H264}"));
    modify_file(&path, |bytes| {
        let (start, third) = (bytes.windows(4).position(|tag| tag == b"mdat"), bytes.len() / 3);
        bytes[start.unwrap() + 4..third].fill(0);
    });
    assert_damage_is_reported(&path, 0.0, 9.0);
}

#[test]
fn readers_report_packet_loss_in_files_and_live_sources() {
    let directory = tempdir().unwrap();
    let path = generate_file(&directory, "a.ts", &format!("{PATTERN} {H264}"));
    modify_file(&path, remove_middle_packets);
    assert_damage_is_reported(&path, 5.0, 9.0);

    let live = Video::live(serve_bytes(fs::read(&path).unwrap())).unwrap();
    let (clips, error) = read_clips(live, Keyframes::Every(1.0), 0);
    let (expected, file_error) = read_clips(Video::open(&path).unwrap(), Keyframes::Every(1.0), 0);
    assert_eq!(get_times(&clips), get_times(&expected));
    assert_eq!(get_missing(error), get_missing(file_error));

    // ffmpeg would close a gap of more than 10 s.
    let path = generate_file(
        &directory,
        "long.ts",
        &format!("-f lavfi -i testsrc2=s=64x48:d=45 {H264} -g 25"),
    );
    modify_file(&path, remove_middle_packets);
    let missing = get_missing(Video::open(&path).unwrap().scan().err());
    assert!(missing.iter().any(|range| range.start < 17.0 && range.end > 28.0), "{missing:?}");
}

#[test]
fn damaged_error_lists_missing_ranges() {
    let error =
        Error::Damaged { path: "a.mp4".into(), missing: vec![3.2..6.6, 9.0..f64::INFINITY] };
    assert!(error.to_string().contains("from 3.20 to 6.60 s, from 9.00 s to the end"), "{error}");
}

fn generate_clock_jump_file(directory: &TempDir, name: &str, jump: u32) -> PathBuf {
    let filter = format!("-vf setpts=PTS+gte(T\\,5)*{jump}/TB -bf 0");
    let source =
        generate_file(directory, &format!("{name}.nut"), &format!("{PATTERN} {H264} {filter}"));
    generate_file(directory, name, &format!("-i {} -c copy", source.file_name().unwrap().display()))
}

#[test]
fn clips_skip_clock_jump_without_error() {
    let directory = tempdir().unwrap();
    for (name, jump) in [("a.mkv", 30), ("a.mp4", 2000), ("a.ts", 2000), ("b.mkv", 100_000)] {
        let path = generate_clock_jump_file(&directory, name, jump);
        let expected: Vec<_> = (0..5).chain(jump + 5..jump + 10).map(f64::from).collect();
        let mut videos = vec![Video::open(&path).unwrap()];
        if name != "a.mp4" {
            videos.push(Video::live(serve_bytes(fs::read(&path).unwrap())).unwrap());
        }
        for video in videos {
            let (clips, error) = read_clips(video, Keyframes::Every(1.0), 0);
            assert!(error.is_none(), "{name}: {error:?}");
            assert_eq!(get_times(&clips), expected, "{name}");
        }
        let video = Indexed::open(&path, 25.0).unwrap();
        let without_jumps = video.without_clock_jumps();
        assert_eq!((video.frame_count(), without_jumps.duration().round()), (250, 10.0));
        let numbers = without_jumps
            .numbers(Moment::Seconds(7.02), &Sampling { frame_count: 1, ..create_tiny_sampling() })
            .unwrap();
        let read = |video: &Indexed| video.read(&numbers, create_tiny_sampling().scaling).unwrap();
        assert!(numbers == [176] && read(&without_jumps) == read(&video), "{name}: {numbers:?}");
    }
}

#[test]
fn skip_matches_full_pass_with_damage_or_clock_jump() {
    let directory = tempdir().unwrap();
    let zeroed = generate_file(&directory, "zeroed.mp4", &format!("{PATTERN} -c:v mjpeg"));
    modify_file(&zeroed, |bytes| zero_middle_third(bytes));
    let listed =
        [Moment::Seconds(1.0), Moment::Seconds(5.0), Moment::Frame(130), Moment::Frame(226)];
    let listed = Keyframes::At(listed.into());
    let (clips, error) = read_clips(Video::open(&zeroed).unwrap(), listed.clone(), 0);
    assert_eq!(get_times(&clips), [1.0, 9.0]);
    assert_eq!(get_missing(error).len(), 1);

    for path in [zeroed, generate_clock_jump_file(&directory, "jump.mkv", 2000)] {
        for keyframes in [Keyframes::Every(1.0), listed.clone()] {
            let read = |skip| read_clips(Video::open(&path).unwrap(), keyframes.clone(), skip);
            let (full_pass, error) = read(0);
            for skip in [1, full_pass.len() - 1, full_pass.len()] {
                let (resumed, resumed_error) = read(skip);
                assert_eq!(resumed, full_pass[skip..], "{path:?} {keyframes:?} {skip}");
                assert_eq!(format!("{resumed_error:?}"), format!("{error:?}"));
            }
        }
    }
}

#[test]
fn clips_keep_keyframes_past_understated_duration() {
    let directory = tempdir().unwrap();
    let path =
        generate_file(&directory, "a.mp4", &format!("{PATTERN} {H264} -bf 0 -use_editlist 0"));
    modify_file(&path, |bytes| {
        let offset = bytes.windows(4).rposition(|tag| tag == b"mdhd").unwrap() + 20;
        let duration = u32::from_be_bytes(*bytes[offset..].first_chunk().unwrap());
        bytes[offset..offset + 4].copy_from_slice(&(duration / 5).to_be_bytes());
    });
    let read = |keyframes| get_times(&read_clips(Video::open(&path).unwrap(), keyframes, 0).0);
    assert_eq!(read(Keyframes::Every(1.0)).len(), 10);
    assert_eq!(read(Keyframes::At(vec![Moment::Seconds(8.0), Moment::Frame(226)])), [8.0, 9.0]);
    assert_eq!(Indexed::open(&path, 25.0).unwrap().duration(), 10.0);
}

#[test]
fn readers_accept_valid_variable_rate_files() {
    let directory = tempdir().unwrap();
    // Dropped frames throughout, and a still frame from 2 s to 8 s.
    let variable_rate = "-vf select=gt(mod(n*n\\,7)\\,0)*not(between(n\\,50\\,199))";
    let arguments = format!("{PATTERN} {H264} -x264-params open-gop=1 {variable_rate}");
    let source = generate_file(&directory, "a.mkv", &arguments);
    let remuxed =
        ["a.mp4", "a.ts", "a.flv"].map(|name| generate_file(&directory, name, "-i a.mkv -c copy"));
    for path in remuxed.iter().chain([&source]) {
        let (clips, error) = read_clips(Video::open(path).unwrap(), Keyframes::Every(1.0), 0);
        assert_eq!((clips.len(), error.map(|error| error.to_string())), (10, None), "{path:?}");
    }
    // An edit list, a capture that starts inside a GOP, and two concatenated captures.
    let trimmed = generate_file(&directory, "trimmed.mp4", "-ss 1.5 -i a.mp4 -c copy");
    let bytes = fs::read(generate_file(&directory, "capture.ts", &arguments)).unwrap();
    let (mid_gop, concatenated) =
        (directory.path().join("late.ts"), directory.path().join("joined.ts"));
    fs::write(&mid_gop, &bytes[188 * 30..]).unwrap();
    let constant_rate =
        fs::read(generate_file(&directory, "steady.ts", &format!("{PATTERN} {H264}"))).unwrap();
    fs::write(&concatenated, constant_rate.repeat(2)).unwrap();
    for path in [trimmed, mid_gop, concatenated] {
        assert!(read_frames(&path).unwrap().len() > 40, "{path:?}");
    }
}
