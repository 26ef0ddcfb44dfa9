use std::fs;
use std::path::Path;

use image::{Rgb, RgbImage};
use sfmvit_video::{Clips, Error, Indexed, Keyframes, Moment, Sampling, Scaling, Video};
use tempfile::{TempDir, tempdir};

use crate::common::{create_tiny_sampling, decode_index, generate_file, read_frames};

const PATTERN: &str = "-f lavfi -i testsrc2=s=64x48:r=30000/1001:d=12";
const FULL_SIZE: Scaling = Scaling::Stretch { width: 64, height: 48 };

fn assert_matches_streaming(path: &Path) {
    let open = || Video::open(path).unwrap();
    let all_frames: Vec<_> = open().frames().unwrap().map(Result::unwrap).collect();
    let (video, frame_count) = (Indexed::open(path, 25.0).unwrap(), all_frames.len() as u64);
    assert_eq!((video.frame_count(), video.size()), (frame_count, (64, 48)), "{path:?}");
    assert!((video.duration() - all_frames[all_frames.len() - 1].end).abs() < 2e-6, "{path:?}");

    // Frames 59 and 61 are on either side of a sync point.
    for numbers in [&[frame_count, 1, frame_count][..], &[59], &[61]] {
        let expected: Vec<_> =
            numbers.iter().map(|&n| all_frames[n as usize - 1].frame.clone()).collect();
        assert_eq!(video.read(numbers, FULL_SIZE).unwrap(), expected, "{path:?} {numbers:?}");
    }
    let sampling = Sampling { scaling: FULL_SIZE, ..Sampling::default() };
    let moments = [Moment::Seconds(5.0), Moment::Frame(frame_count - 2)];
    for clip in Clips::new(open(), sampling, Keyframes::At(moments.into())).unwrap() {
        let clip = clip.unwrap();
        let numbers = video.numbers(moments[clip.index], &sampling).unwrap();
        assert_eq!(video.read(&numbers, FULL_SIZE).unwrap(), clip.frames, "{path:?}");
    }
}

#[test]
fn read_matches_streaming_for_files() {
    let directory = tempdir().unwrap();
    let variable_rate = "-vf select=gt(mod(n*n\\,7)\\,0)*not(between(n\\,100\\,130))";
    for (name, options) in [
        ("reordered.mp4", "-g 30 -bf 3"),
        ("open.mp4", "-g 30 -bf 3 -x264-params open-gop=1:b-adapt=0"),
        ("refreshed.mp4", "-g 30 -x264-params intra-refresh=1"),
        ("late.mp4", "-g 30 -bf 3 -output_ts_offset 7.0166"),
        ("uneven.mkv", &format!("-g 30 -bf 3 {variable_rate} -output_ts_offset 3.3")),
        ("part2.mov", "-c:v mpeg4 -g 30 -bf 2"),
        ("old.avi", "-c:v mpeg4 -g 30 -bf 2"),
        ("broadcast.ts", "-g 30 -bf 3"),
    ] {
        assert_matches_streaming(&generate_file(&directory, name, &format!("{PATTERN} {options}")));
    }
    assert_matches_streaming(&generate_file(
        &directory,
        "trimmed.mp4",
        "-ss 1.5 -i reordered.mp4 -c copy",
    ));
    assert_matches_streaming(&generate_file(&directory, "uneven.mp4", "-i uneven.mkv -c copy"));
}

const AVI_OPTIONS: [&str; 7] = [
    "-c:v mpeg4 -g 30",
    "-c:v mpeg4 -g 30 -bf 2",
    "-c:v mpeg4 -g 30 -bf 2 -vf select=mod(n\\,50)",
    "-c:v msmpeg4 -g 30",
    "-c:v mjpeg",
    "-c:v libx264 -g 30 -bf 3",
    "-c:v libx264 -g 30 -bf 3 -x264-params open-gop=1:b-adapt=0",
];

/// Asserts that ranges of frames that start around a sync point equal the streamed frames.
fn assert_seeking_matches_streaming(path: &Path) {
    let (all_frames, video) = (read_frames(path).unwrap(), Indexed::open(path, 25.0).unwrap());
    for start in [239, 241, 255, 259, video.frame_count() - 19] {
        let expected = all_frames[start as usize - 1..][..20].iter().map(|timed| &timed.frame);
        let actual = video.read(&Vec::from_iter(start..start + 20), FULL_SIZE).unwrap();
        assert!(actual.iter().eq(expected), "{path:?} from frame {start}");
    }
}

#[test]
fn read_seeks_in_avi() {
    let directory = tempdir().unwrap();
    for (index, options) in AVI_OPTIONS.iter().enumerate() {
        let path =
            generate_file(&directory, &format!("{index}.avi"), &format!("{PATTERN} {options}"));
        assert_seeking_matches_streaming(&path);
    }
}

#[test]
fn read_matches_streaming_for_avi_with_wrong_index() {
    let directory = tempdir().unwrap();
    let path = generate_file(&directory, "a.avi", &format!("{PATTERN} -c:v msmpeg4 -g 30"));
    let mut bytes = fs::read(&path).unwrap();
    let index_offset = bytes.windows(4).rposition(|tag| tag == b"idx1").unwrap();
    // Flag every packet as a sync point.
    for entry in bytes[index_offset + 8..].as_chunks_mut::<16>().0 {
        entry[4] |= 0x10;
    }
    for length in [bytes.len(), index_offset] {
        let riff_size = length as u32 - 8;
        bytes[4..8].copy_from_slice(&riff_size.to_le_bytes());
        fs::write(&path, &bytes[..length]).unwrap();
        assert_seeking_matches_streaming(&path);
    }
}

/// Overwrites the leading `fraction` of an MP4 file's media data.
fn corrupt_media_data(path: &Path, fraction: f64) {
    let mut bytes = fs::read(path).unwrap();
    let tag = bytes.windows(4).position(|tag| tag == b"mdat").unwrap();
    let length = u32::from_be_bytes(*bytes[..tag].last_chunk().unwrap()) - 8;
    bytes[tag + 4..][..(f64::from(length) * fraction) as usize].fill(0xff);
    fs::write(path, bytes).unwrap();
}

#[test]
fn read_seeks_past_corrupt_start() {
    let directory = tempdir().unwrap();
    let path = generate_file(
        &directory,
        "late.mp4",
        &format!("{PATTERN} -g 30 -bf 3 -output_ts_offset 7"),
    );
    let video = Indexed::open(&path, 25.0).unwrap();
    let read = || video.read(&[300, 330], FULL_SIZE).unwrap();
    let expected = read();
    corrupt_media_data(&path, 0.5);
    assert_eq!(read(), expected);
    assert_eq!(video.list_files(&[300, 330]), [path]);
}

#[test]
fn open_rejects_undecodable_file() {
    let directory = tempdir().unwrap();
    let path = generate_file(&directory, "corrupt.mp4", PATTERN);
    corrupt_media_data(&path, 1.0);
    assert!(matches!(Indexed::open(&path, 25.0), Err(Error::Decode { .. })));
}

fn create_counter_directory() -> TempDir {
    let directory = tempdir().unwrap();
    for index in 0..40 {
        let image = RgbImage::from_pixel(2, 2, Rgb([index; 3]));
        image.save(directory.path().join(format!("{index}.png"))).unwrap();
    }
    directory
}

#[test]
fn numbers_matches_clips_in_results_and_errors() {
    let directory = create_counter_directory();
    for fps in [10.0, 25.0, 30000.0 / 1001.0] {
        let video = Indexed::open(&directory, fps).unwrap();
        let times = (-1..45).map(|tenths| Moment::Seconds(f64::from(tenths) / 10.0));
        for moment in times.chain([0, 1, 17, 40, 41].map(Moment::Frame)) {
            let stream = Video::open_with_fps(&directory, fps).unwrap();
            let expected = Clips::new(stream, create_tiny_sampling(), Keyframes::At(vec![moment]))
                .map(|mut clips| {
                    let frames = clips.next().unwrap().unwrap().frames;
                    frames.iter().map(|frame| decode_index(frame) as u64 + 1).collect::<Vec<_>>()
                });
            let actual = video.numbers(moment, &create_tiny_sampling());
            assert_eq!(
                actual.map_err(|error| error.to_string()),
                expected.map_err(|error| error.to_string())
            );
        }
    }
}

#[test]
fn read_decodes_only_requested_directory_files() {
    fn assert_send_sync<T: Send + Sync>(value: T) -> T {
        value
    }
    let directory = create_counter_directory();
    let video = assert_send_sync(Indexed::open(&directory, 25.0).unwrap());
    let get_file_path = |index| directory.path().join(format!("{index}.png"));
    fs::write(get_file_path(5), "damaged").unwrap();
    let frames = video.read(&[7, 5, 7], create_tiny_sampling().scaling).unwrap();
    assert_eq!(frames.iter().map(decode_index).collect::<Vec<_>>(), [6, 4, 6]);
    assert_eq!(video.list_files(&[7, 5, 7]), [get_file_path(4), get_file_path(6)]);
    for number in [0, 6, 41] {
        assert!(video.read(&[number], create_tiny_sampling().scaling).is_err());
    }
}
