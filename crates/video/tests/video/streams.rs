//! Stream selection, orientation and frame rates.

use std::fs;

use sfmvit_video::{Indexed, Keyframes, Live, Video};
use tempfile::tempdir;

use crate::common::{
    collect_clips, create_tiny_sampling, generate_file, read_frames, read_with_all_readers,
    serve_bytes,
};

#[test]
fn open_selects_default_stream_then_largest() {
    let directory = tempdir().unwrap();
    let inputs = "-f lavfi -i testsrc2=s=32x16:d=0.2 -f lavfi -i testsrc2=s=64x48:d=0.2";
    for (name, options, expected) in [
        ("second.mkv", "-map 0 -map 1 -disposition:0 0 -disposition:1 default", (64, 48)),
        ("smaller.mkv", "-map 1 -map 0 -disposition:0 0 -disposition:1 default", (32, 16)),
        ("none.ts", "-map 0 -map 1", (64, 48)),
    ] {
        let path = generate_file(&directory, name, &format!("{inputs} {options} -c:v libx264"));
        assert!(
            read_with_all_readers(&path).iter().all(|frame| frame.size() == expected),
            "{name}"
        );
    }
}

/// Inserts a display orientation SEI before the first slice only, as an encoder does for each GOP.
fn insert_rotation(bytes: &mut Vec<u8>, counterclockwise_turns: u32) {
    // 3 flags, a 16-bit angle, a repetition period of 1, an extension flag and the payload's stop
    // bit.
    let [_, payload @ ..] = (counterclockwise_turns << 19 | 0b01001).to_be_bytes();
    let offset = bytes.windows(4).position(|start| start == [0, 0, 1, 0x65]).unwrap();
    bytes.splice(offset..offset, [&[0, 0, 1, 6, 47, 3], &payload[..], &[0x80]].concat());
}

#[test]
fn decode_applies_first_frame_rotation_to_all_frames() {
    let directory = tempdir().unwrap();
    let white_left = "-f lavfi -i color=black:s=64x32:d=0.4,drawbox=w=32:c=white:t=fill -bf 0";
    let source = fs::read(generate_file(&directory, "source.h264", white_left)).unwrap();
    // The size, and whether the top left corner is white.
    for (turns, size, is_white) in [(1, (32, 64), false), (2, (64, 32), false), (3, (32, 64), true)]
    {
        let mut bytes = source.clone();
        insert_rotation(&mut bytes, turns);
        let path = directory.path().join(format!("{turns}.h264"));
        fs::write(&path, bytes).unwrap();
        for frame in read_with_all_readers(&path) {
            let top_right = frame.pixels()[size.0 as usize * 3 - 1];
            assert_eq!((frame.size(), frame.pixels()[0] > 128), (size, is_white), "{turns}");
            assert_eq!(top_right > 128, turns != 1, "{turns}");
        }
    }
}

#[test]
fn decode_applies_every_track_matrix() {
    let directory = tempdir().unwrap();
    let white_corner = "-f lavfi -i color=black:s=64x32:d=0.2,drawbox=w=16:h=16:c=white:t=fill";
    let path = generate_file(&directory, "a.mp4", &format!("{white_corner} -movflags faststart"));
    let mut bytes = fs::read(&path).unwrap();
    let offset = bytes.windows(4).position(|tag| tag == b"tkhd").unwrap() + 44;
    for (p, q) in [(1, 1), (1, -1), (-1, 1), (-1, -1)] {
        for [a, b, c, d] in [[p, 0, 0, q], [0, p, q, 0]] {
            let matrix = [a, b, 0, c, d].map(|value: i32| (value << 16).to_be_bytes());
            bytes[offset..offset + 20].copy_from_slice(matrix.as_flattened());
            fs::write(&path, &bytes).unwrap();
            let is_mirrored = a * d - b * c < 0;
            let actual = match is_mirrored {
                true => vec![read_frames(&path).unwrap().remove(0).frame],
                false => read_with_all_readers(&path),
            };
            for frame in actual {
                assert_eq!(frame.size(), if a == 0 { (32, 64) } else { (64, 32) });
                let x = if a + c < 0 { frame.width() - 1 } else { 0 };
                let y = if b + d < 0 { frame.height() - 1 } else { 0 };
                assert!(frame.crop(x, y, 1, 1).unwrap().pixels()[0] > 200, "{a} {b} {c} {d}");
            }
        }
    }
}

#[test]
fn open_with_fps_applies_only_without_stored_frame_rate() {
    let directory = tempdir().unwrap();
    let pattern = "-f lavfi -i testsrc2=s=64x48:r=50:d=1";
    let hevc = "-preset ultrafast -x265-params log-level=none";
    for (name, options, has_timestamps) in [
        ("raw.mjpeg", "", false),
        ("multipart.mjpg", "-f mpjpeg", false),
        ("images.bin", "-c:v png -f image2pipe", false),
        ("untimed.hevc", &format!("{hevc}:vui-timing-info=0"), false),
        ("timed.hevc", hevc, true),
        ("timed.h264", "", true),
        ("mjpeg.avi", "-c:v mjpeg", true),
    ] {
        let path = generate_file(&directory, name, &format!("{pattern} {options}"));
        let (video, indexed) =
            (Video::open_with_fps(&path, 5.0).unwrap(), Indexed::open(&path, 5.0).unwrap());
        let expected = (has_timestamps, if has_timestamps { 50.0 } else { 5.0 });
        assert_eq!((video.has_timestamps(), video.header().fps), expected, "{name}");
        assert_eq!(
            (indexed.has_timestamps(), indexed.frame_count()),
            (has_timestamps, 50),
            "{name}"
        );
        if !has_timestamps {
            assert_eq!(indexed.duration(), 10.0, "{name}");
            assert_eq!(
                collect_clips(video, create_tiny_sampling(), Keyframes::Every(1.0)).unwrap().len(),
                10,
                "{name}"
            );
        }
    }
    // A URL with a query is passed through a concat script.
    for query in ["", "?tcp_nodelay=1"] {
        let address = serve_bytes(fs::read(directory.path().join("raw.mjpeg")).unwrap()) + query;
        let video = Video::live_with(address, Live { fps: 5.0, ..Live::default() }).unwrap();
        assert!(!video.has_timestamps());
        assert_eq!(video.scan().unwrap().duration, 10.0);
    }
}
