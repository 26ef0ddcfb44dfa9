use std::fs;
use std::path::Path;

use sfmvit_video::{Frame, Mp4Writer, Video};
use tempfile::tempdir;

use crate::common::generate_file;

fn transcode_video(video: Video, path: &Path) {
    let mut writer = Mp4Writer::create(path, &video).unwrap();
    for timed in video.frames().unwrap() {
        writer.write(&timed.unwrap()).unwrap();
    }
    writer.finish().unwrap();
}

#[test]
fn writer_preserves_fps_and_color_and_pads_odd_sizes() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("out.mp4");
    let green = Frame::new(33, 17, [32, 200, 64].repeat(33 * 17)).unwrap();
    transcode_video(Video::from_frames("green", vec![green; 9], 30000.0 / 1001.0).unwrap(), &path);

    let video = Video::open(&path).unwrap();
    assert_eq!(video.header().fps, 30000.0 / 1001.0);
    let frames: Vec<_> = video.frames().unwrap().map(|timed| timed.unwrap().frame).collect();
    assert_eq!((frames.len(), frames[0].size()), (9, (34, 18)));
    // Two conversions and lossy coding add an error of up to 5 levels; an incorrect matrix adds
    // over 20.
    let actual = &frames[0].pixels()[..3];
    assert!(actual.iter().zip([32, 200, 64]).all(|(a, b)| a.abs_diff(b) <= 5), "{actual:?}");
}

#[test]
fn writer_keeps_audio_synchronized() {
    let directory = tempdir().unwrap();
    // A flash and a tone start together, at 2 s of the file, after a gap in the frames.
    let video_input =
        "color=black:s=32x32:r=25:d=3,negate=enable=gte(t\\,2),select=not(between(t\\,1.2\\,1.8))";
    let tone = "sine=d=3:r=48000:samples_per_frame=480,volume=0:enable=lt(t\\,2)";
    for (name, video_start, audio_start) in [("a.mkv", 1, 0), ("b.mkv", 0, 1), ("c.ts", 1, 0)] {
        let arguments = format!(
            "-f lavfi -i {video_input},trim=start={video_start} \
             -f lavfi -i {tone},atrim=start={audio_start} -copyts -c:v libx264 -bf 0 -c:a aac"
        );
        let output = directory.path().join("out.mp4");
        transcode_video(Video::open(generate_file(&directory, name, &arguments)).unwrap(), &output);

        let mut frames = Video::open(output).unwrap().frames().unwrap().map(Result::unwrap);
        let flash = frames.find(|timed| timed.frame.pixels()[0] > 128).unwrap().time;
        let audio_path =
            generate_file(&directory, &format!("{name}.raw"), "-i out.mp4 -ar 8000 -f u8");
        let samples = fs::read(audio_path).unwrap();
        let tone = samples.iter().position(|s| s.abs_diff(128) > 8).unwrap() as f64 / 8000.0;
        assert_eq!(flash, f64::from(2 - video_start), "{name}");
        assert!((tone - flash).abs() < 0.04, "{name}: {tone} is not within a frame of {flash}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn writer_creates_no_directory_entry_before_finish() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("out.mp4");
    let gray = Frame::new(64, 64, vec![128; 64 * 64 * 3]).unwrap();
    let video = Video::from_frames("gray", vec![gray; 100], 25.0).unwrap();
    let mut writer = Mp4Writer::create(&path, &video).unwrap();
    video.frames().unwrap().for_each(|timed| writer.write(&timed.unwrap()).unwrap());
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
    writer.finish().unwrap();

    let bytes = fs::read(&path).unwrap();
    let find_tag = |tag| bytes.windows(4).position(|window| window == tag).unwrap();
    assert!(find_tag(b"moov") < find_tag(b"mdat"), "the moov box must precede mdat");
    assert_eq!(Video::open(&path).unwrap().scan().unwrap().frame_count, 100);
}

#[test]
fn writer_drops_and_reports_undecodable_audio() {
    let directory = tempdir().unwrap();
    let video_input = "-f lavfi -i testsrc2=s=64x48:r=25:d=1";
    let silent = generate_file(&directory, "silent.mkv", video_input);
    let valid = generate_file(
        &directory,
        "valid.mkv",
        &format!("{video_input} -f lavfi -i sine=d=1 -c:a aac"),
    );
    let corrupt = generate_file(&directory, "garbled.mkv", "-i valid.mkv -c copy -bsf:a noise=1");
    let unknown = directory.path().join("unknown.mkv");
    let mut bytes = fs::read(&valid).unwrap();
    let offset = bytes.windows(5).position(|tag| tag == b"A_AAC").unwrap();
    bytes[offset..offset + 5].copy_from_slice(b"A_XYZ");
    fs::write(&unknown, bytes).unwrap();

    let output = directory.path().join("out.mp4");
    for (path, expected) in [(silent, false), (valid, false), (corrupt, true), (unknown, true)] {
        let video = Video::open(&path).unwrap();
        let has_dropped_audio = Mp4Writer::create(&output, &video).unwrap().has_dropped_audio();
        assert_eq!(has_dropped_audio, expected, "{path:?}");
        transcode_video(video, &output);
        let scan = |path| Video::open(path).unwrap().scan().unwrap();
        assert_eq!(
            scan(&output).frame_count,
            (scan(&path).duration * 25.0).round() as u64,
            "{path:?}"
        );
    }
}

#[test]
fn writer_adds_no_frames_for_clock_jump() {
    let directory = tempdir().unwrap();
    let output = directory.path().join("out.mp4");
    for (jump, duration) in [(60, 62.0), (10_000_000, 2.0)] {
        let shift = format!("setpts=PTS+gte(T\\,1)*{jump}/TB");
        let arguments = format!(
            "-f lavfi -i testsrc2=s=64x48:r=25:d=2 -f lavfi -i sine=d=2:r=8000 \
             -vf {shift} -af a{shift} -c:a pcm_s16le"
        );
        let path = generate_file(&directory, &format!("{jump}.mkv"), &arguments);
        transcode_video(Video::open(path).unwrap(), &output);
        let scan = Video::open(&output).unwrap().scan().unwrap();
        assert_eq!((scan.frame_count, scan.duration), (50, duration));
    }
}
