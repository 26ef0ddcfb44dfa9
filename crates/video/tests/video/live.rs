use std::io::Write;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread::{self, sleep};
use std::time::Duration;
use std::{fs, io};

use sfmvit_video::{Clips, Error, Keyframes, Live, Pace, Sampling, Video};
use tempfile::{TempDir, tempdir};

use crate::common::{
    build_counter_arguments, create_tiny_sampling, decode_index, generate_file, serve_bytes,
    serve_once,
};

/// Returns the URL of a server that sends `bytes` and then stalls until the client disconnects.
fn serve_and_stall(bytes: Vec<u8>) -> String {
    let host = serve_once(move |mut client| {
        client.write_all(&bytes)?;
        io::copy(&mut client, &mut io::sink()).map(drop)
    });
    format!("tcp://{host}")
}

/// Generates a 4 s video whose red level is the frame index.
fn generate_recording(directory: &TempDir) -> PathBuf {
    generate_file(directory, "recording.nut", &build_counter_arguments("25"))
}

fn start_keyframe_clips(video: Video, interval: f64) -> Clips {
    Clips::new(
        video,
        Sampling { frame_count: 0, ..create_tiny_sampling() },
        Keyframes::Every(interval),
    )
    .unwrap()
}

#[test]
fn is_live_accepts_only_supported_sources_and_open_rejects_them() {
    for source in
        ["-", "rtsp://camera/main", "HTTPS://host/a.m3u8", "udp://@:1234", "dshow:video=A"]
    {
        assert!(Video::is_live(source), "{source}");
        assert!(matches!(Video::open(source), Err(Error::Read { .. })), "{source}");
    }
    for source in [".", "Cargo.toml", "missing.mp4", "concat:a|b", "file:///a.mp4", "tcp:a", ""] {
        assert!(!Video::is_live(source), "{source}");
        assert!(matches!(Video::live(source), Err(Error::InvalidArgument { .. })), "{source}");
    }
}

#[test]
#[cfg(unix)]
fn piped_recording_drops_no_clips_for_slow_consumer() {
    let directory = tempdir().unwrap();
    let pipe = directory.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let pattern = "-f lavfi -i testsrc2=s=64x48:r=30000/1001:d=4,setsar=2 -c:v libx264";
    let sampling = Sampling { frame_count: 4, ..Sampling::default() };
    for name in ["a.mkv", "a.ts"] {
        let path = generate_file(&directory, name, pattern);
        let (bytes, pipe_path) = (fs::read(&path).unwrap(), pipe.clone());
        thread::spawn(move || fs::write(pipe_path, bytes));
        let (live, file) = (Video::live(&pipe).unwrap(), Video::open(&path).unwrap());
        assert_eq!((live.header().width, live.header().fps), (128, file.header().fps));
        let clips = Clips::with_keyframes(live, sampling, Keyframes::Every(0.5)).unwrap();
        sleep(Duration::from_millis(500));
        let clips: Vec<_> = clips.map(Result::unwrap).collect();
        assert_eq!(
            clips,
            crate::common::collect_clips(file, sampling, Keyframes::Every(0.5)).unwrap(),
            "{name}"
        );
    }
}

#[test]
fn real_time_source_counts_dropped_clips_for_slow_consumer() {
    let directory = tempdir().unwrap();
    let path = generate_recording(&directory);
    let host = serve_once(move |mut client| {
        let mut ffmpeg = Command::new("ffmpeg")
            .args(["-nostdin", "-v", "quiet", "-re", "-stream_loop", "9", "-i"])
            .arg(path)
            .args(["-c", "copy", "-flush_packets", "1", "-f", "nut", "-"])
            .stdout(Stdio::piped())
            .spawn()?;
        // ffmpeg exits when its output is closed.
        let copied = io::copy(&mut ffmpeg.stdout.take().unwrap(), &mut client);
        ffmpeg.wait().and(copied).map(drop)
    });
    let mut next_index = 0;
    for clip in start_keyframe_clips(Video::live(format!("tcp://{host}")).unwrap(), 0.2) {
        let clip = clip.unwrap();
        assert_eq!(clip.index, next_index + clip.skipped);
        assert_eq!(decode_index(clip.keyframe.as_ref().unwrap()), clip.index as i64 * 5 % 100);
        if clip.skipped > 0 {
            return;
        }
        next_index = clip.index + 1;
        sleep(Duration::from_millis(600));
    }
    panic!("no clip was skipped");
}

#[test]
fn real_time_pace_keeps_newest_clip() {
    let bytes = fs::read(generate_recording(&tempdir().unwrap())).unwrap();
    let live = Live { pace: Pace::RealTime, ..Live::default() };
    let clips = start_keyframe_clips(Video::live_with(serve_bytes(bytes), live).unwrap(), 0.04);
    let slow_consumer = clips.map(Result::unwrap).inspect(|_| sleep(Duration::from_millis(200)));
    let clips: Vec<_> = slow_consumer.collect();
    assert!(clips.len() < 100);
    assert_eq!(clips.iter().map(|clip| clip.skipped + 1).sum::<usize>(), 100);
    assert_eq!(clips[clips.len() - 1].index, 99);
}

#[test]
fn clips_report_timeout_after_completed_clips() {
    let bytes = fs::read(generate_recording(&tempdir().unwrap())).unwrap();
    let live = Live { timeout: Duration::from_secs(3), ..Live::default() };
    let mut clips: Vec<_> =
        start_keyframe_clips(Video::live_with(serve_and_stall(bytes), live).unwrap(), 2.0)
            .collect();
    assert!(matches!(clips.pop(), Some(Err(Error::Stalled { seconds: 3.0, .. }))));
    assert_eq!(clips.into_iter().map(|clip| clip.unwrap().time).collect::<Vec<_>>(), [0.0, 2.0]);

    let live = Live { timeout: Duration::from_millis(200), ..Live::default() };
    assert!(matches!(
        Video::live_with(serve_and_stall(Vec::new()), live),
        Err(Error::Stalled { .. })
    ));
}

#[test]
fn stop_and_drop_interrupt_blocking_read() {
    let bytes = fs::read(generate_recording(&tempdir().unwrap())).unwrap();
    let create_options_without_timeout = || Live { timeout: Duration::MAX, ..Live::default() };
    let stop_after_delay = |live: &Live| {
        let stop = live.stop.clone();
        thread::spawn(move || {
            sleep(Duration::from_millis(200));
            stop.stop();
        });
    };
    let live = create_options_without_timeout();
    drop(start_keyframe_clips(
        Video::live_with(serve_and_stall(bytes.clone()), live.clone()).unwrap(),
        60.0,
    ));
    assert!(!live.stop.is_stopped());

    let mut clips =
        start_keyframe_clips(Video::live_with(serve_and_stall(bytes), live.clone()).unwrap(), 60.0);
    clips.next().unwrap().unwrap();
    stop_after_delay(&live);
    assert!(clips.next().is_none());

    let live = create_options_without_timeout();
    stop_after_delay(&live);
    assert!(matches!(
        Video::live_with(serve_and_stall(Vec::new()), live),
        Err(Error::Stopped { .. })
    ));
}

#[test]
fn live_rejects_non_video_input() {
    let audio =
        fs::read(generate_file(&tempdir().unwrap(), "a.wav", "-f lavfi -i sine=d=1")).unwrap();
    for (bytes, reason) in [
        (audio, "no video stream"),
        (b"words ".repeat(500), "Invalid data"),
        (vec![], "cannot read"),
    ] {
        let error = Video::live(serve_bytes(bytes)).unwrap_err();
        assert!(
            matches!(error, Error::Live { .. }) && error.to_string().contains(reason),
            "{error}"
        );
    }
}
