use std::fs;

use sfmvit_video::{Clips, Error, Frame, Keyframes, Moment, Sampling, Video};
use tempfile::tempdir;

use crate::common::{
    build_counter_arguments, collect_clips, create_tiny_sampling, decode_index, decode_indices,
    generate_file, read_frames,
};

const PATTERN: &str = "-f lavfi -i testsrc2=s=64x48:r=25:d=4";

#[test]
fn clips_match_for_rounded_and_offset_timestamps() {
    let directory = tempdir().unwrap();
    for (rate_argument, fps) in [("30", 30.0), ("30000/1001", 30000.0 / 1001.0)] {
        let create_reference_video = || {
            let frames = (0..100).map(|i| Frame::new(16, 16, [i, 0, 0].repeat(256)).unwrap());
            Video::from_frames("exact", frames, fps).unwrap()
        };
        let sampling = Sampling { fps: 30.0, ..create_tiny_sampling() };
        let listed = [100, 2, 50, 50].map(Moment::Frame).into_iter().chain([Moment::Seconds(1.5)]);
        for (extension, options) in
            [("mov", ""), ("mkv", ""), ("late.mkv", "-output_ts_offset 7.0166")]
        {
            let arguments = format!("{} {options}", build_counter_arguments(rate_argument));
            let path = generate_file(&directory, &format!("{fps}.{extension}"), &arguments);
            for keyframes in [Keyframes::Every(0.5), Keyframes::At(listed.clone().collect())] {
                let actual =
                    collect_clips(Video::open(&path).unwrap(), sampling, keyframes.clone());
                assert_eq!(
                    actual.unwrap(),
                    collect_clips(create_reference_video(), sampling, keyframes).unwrap(),
                    "{path:?}"
                );
            }
        }
    }
}

#[test]
fn clips_repeat_frame_across_timestamp_gap() {
    let directory = tempdir().unwrap();
    let arguments =
        format!("{} -vf select=not(between(n\\,20\\,69))", build_counter_arguments("25"));
    let path = generate_file(&directory, "gap.mkv", &arguments);
    let all_frames = read_frames(&path).unwrap();
    assert_eq!((all_frames.len(), all_frames[19].time, all_frames[19].end), (50, 0.76, 2.8));
    let scan = Video::open(&path).unwrap().scan().unwrap();
    assert_eq!((scan.frame_count, scan.duration), (50, 4.0));

    let keyframes = Keyframes::At(vec![Moment::Seconds(2.0), Moment::Frame(21)]);
    let actual =
        collect_clips(Video::open(&path).unwrap(), create_tiny_sampling(), keyframes).unwrap();
    let get_frame_index = |n: i64| if (20..70).contains(&n) { 19 } else { n.min(99) };
    for (clip, center) in actual.iter().zip([50, 70]) {
        let expected: Vec<_> = (0..32).map(|i| get_frame_index(center + 2 * i - 32)).collect();
        assert_eq!(decode_indices(clip), expected);
        assert_eq!(decode_index(clip.keyframe.as_ref().unwrap()), get_frame_index(center));
    }
}

#[test]
fn decode_applies_rotation_and_sample_aspect_ratio() {
    let directory = tempdir().unwrap();
    let white_left = "-f lavfi -i color=black:s=32x16:d=0.1,drawbox=w=16:c=white:t=fill,setsar=2";
    let path = generate_file(&directory, "wide.mp4", white_left);
    assert_eq!(read_frames(&path).unwrap()[0].frame.size(), (64, 16));

    // ffmpeg's rotation option differs between versions, so patch the track's display matrix.
    let mut bytes = fs::read(&path).unwrap();
    let matrix = bytes.windows(4).position(|tag| tag == b"tkhd").unwrap() + 44;
    let clockwise = [0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes);
    bytes[matrix..matrix + 20].copy_from_slice(clockwise.as_flattened());
    fs::write(&path, bytes).unwrap();
    let frame = read_frames(&path).unwrap().remove(0).frame;
    assert_eq!(frame.size(), (16, 64));
    assert!(frame.pixels()[15 * 3] > 240, "the top is white");
}

#[test]
fn decode_applies_color_matrix_and_range() {
    let directory = tempdir().unwrap();
    for (matrix, tag) in [("bt601", "smpte170m"), ("bt709", "bt709"), ("bt2020", "bt2020nc")] {
        for range in ["tv", "pc"] {
            let arguments = format!(
                "-f lavfi -i color=0x20c840:s=32x32:d=0.04,format=rgb24 \
                 -vf scale=out_color_matrix={matrix}:out_range={range},format=yuv420p \
                 -colorspace {tag} -color_range {range} -c:v ffv1"
            );
            let path = generate_file(&directory, &format!("{matrix}{range}.mkv"), &arguments);
            let frame = read_frames(&path).unwrap().remove(0).frame;
            let actual = &frame.pixels()[..3];
            // Two 8-bit conversions add an error of up to 3 levels; an incorrect matrix or range
            // adds 8 or more.
            let is_close = actual.iter().zip([0x20, 0xc8, 0x40]).all(|(a, b)| a.abs_diff(b) <= 3);
            assert!(is_close, "{matrix} {range}: {actual:?}");
        }
    }
}

#[test]
fn decode_keeps_size_across_resolution_change() {
    let directory = tempdir().unwrap();
    let a = generate_file(&directory, "a.h264", PATTERN);
    let b = generate_file(&directory, "b.h264", &format!("{PATTERN} -s 32x32"));
    fs::write(&a, [fs::read(&a).unwrap(), fs::read(b).unwrap()].concat()).unwrap();
    let all_frames = read_frames(&a).unwrap();
    assert_eq!((all_frames.len(), all_frames[199].end), (200, 8.0));
    assert_eq!(all_frames[0].frame.size(), all_frames[199].frame.size());
}

#[test]
fn decode_reads_complete_files_and_reports_truncation() {
    let directory = tempdir().unwrap();
    for (name, options) in [
        ("plain.mp4", ""),
        ("faststart.mp4", "-movflags faststart"),
        ("fragments.mp4", "-g 10 -movflags frag_keyframe"),
        ("plain.mkv", ""),
        ("live.mkv", "-live 1"),
        ("plain.avi", ""),
        ("plain.flv", ""),
        ("plain.wmv", ""),
    ] {
        // The audio is longer than the video, which must not be detected as truncation.
        let arguments = format!("{PATTERN} -f lavfi -i sine=d=6 -c:a aac -b:a 16k {options}");
        let path = generate_file(&directory, name, &arguments);
        assert_eq!(read_frames(&path).unwrap().len(), 100, "{name}");
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
        for error in [Video::open(&path).and_then(Video::scan).err(), read_frames(&path).err()] {
            // Only this file has its index at the end, so no frame of it can be read.
            let is_expected = match name {
                "plain.mp4" => matches!(error, Some(Error::Truncated { .. })),
                _ => matches!(error, Some(Error::Damaged { .. })),
            };
            assert!(is_expected, "{name}: {error:?}");
        }
    }
}

#[test]
fn open_rejects_non_video_files_and_names_path() {
    let directory = tempdir().unwrap();
    let write_file = |name: &str, text: String| {
        fs::write(directory.path().join(name), text).unwrap();
        directory.path().join(name)
    };
    let cover = generate_file(&directory, "cover.png", &format!("{PATTERN} -frames:v 1"));
    let audio_with_cover =
        "-f lavfi -i sine=d=1 -i cover.png -map 0 -map 1 -c:v copy -disposition:v attached_pic";
    for (path, reason) in [
        (directory.path().join("missing.mp4"), "cannot read"),
        (write_file("empty.mp4", String::new()), "it is empty"),
        (write_file("words.mp4", "words ".repeat(500)), "cannot decode"),
        (write_file("words.txt", "words ".repeat(500)), "it is text"),
        (generate_file(&directory, "song.m4a", audio_with_cover), "no video stream"),
        (cover, "a single image"),
    ] {
        let message = Video::open(&path).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
        assert_eq!(message.matches(path.to_str().unwrap()).count(), 1, "{message}");
    }
}

#[test]
fn open_treats_special_file_names_literally() {
    let directory = tempdir().unwrap();
    for id in ["-i café 100%d", "concat:12:30", "it's [a],b;v1.2"] {
        let path = generate_file(&directory, &format!("{id}.MP4"), PATTERN);
        assert_eq!(Video::open(&path).unwrap().id(), id);
        assert_eq!(read_frames(&path).unwrap().len(), 100);
    }
}

#[test]
fn clips_reject_far_keyframes_eagerly_and_near_keyframes_lazily() {
    let directory = tempdir().unwrap();
    let path = generate_file(&directory, "a.mp4", PATTERN);
    let start_clips = |moment| {
        Clips::new(Video::open(&path).unwrap(), create_tiny_sampling(), Keyframes::At(vec![moment]))
    };
    for moment in [Moment::Seconds(902.0), Moment::Frame(902)] {
        assert!(matches!(
            start_clips(moment),
            Err(Error::KeyframeOutOfRange { duration: 4.0, .. })
        ));
    }
    for moment in [Moment::Seconds(4.0), Moment::Frame(101)] {
        let item = start_clips(moment).unwrap().next().unwrap();
        assert!(matches!(item, Err(Error::KeyframeOutOfRange { duration: 4.0, .. })));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn drop_terminates_ffmpeg() {
    let directory = tempdir().unwrap();
    let path = generate_file(&directory, "long.avi", "-f lavfi -i color=s=160x120:d=60");
    let has_reader_process = || {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        processes
            .filter_map(|process| fs::read_to_string(process.path().join("cmdline")).ok())
            .any(|line| line.contains(path.to_str().unwrap()))
    };
    let mut actual =
        Clips::new(Video::open(&path).unwrap(), create_tiny_sampling(), Keyframes::Every(1.0))
            .unwrap();
    actual.next().unwrap().unwrap();
    assert!(has_reader_process());
    drop(actual);
    assert!(!has_reader_process());
}
