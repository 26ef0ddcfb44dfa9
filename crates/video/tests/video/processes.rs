//! Signals and resource limits.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use sfmvit_video::{Clips, Error, Indexed, Keyframes, Video};
use tempfile::tempdir;

use crate::common::{create_tiny_sampling, generate_file, list_children, serve_bytes};

const LONG_VIDEO: &str = "-f lavfi -i color=s=160x120:d=60";

/// Signals the ffmpeg that reads `path`.
fn send_signal(path: &Path, signal: &str) {
    let mut children = list_children().into_iter();
    let ffmpeg = children.find(|child| child.arguments.contains(path.to_str().unwrap())).unwrap();
    assert_eq!(ffmpeg.group, ffmpeg.pid, "a terminal's Ctrl-C or hangup must not reach ffmpeg");
    let script = format!("kill -{signal} {}", ffmpeg.pid);
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

#[test]
fn clips_report_killed_ffmpeg_as_interrupted() {
    let directory = tempdir().unwrap();
    let path = generate_file(&directory, "long.avi", LONG_VIDEO);
    for signal in ["KILL", "TERM", "INT"] {
        let video = Video::open(&path).unwrap();
        let mut clips = Clips::new(video, create_tiny_sampling(), Keyframes::Every(1.0)).unwrap();
        clips.next().unwrap().unwrap();
        send_signal(&path, signal);
        let error = clips.last().unwrap().unwrap_err();
        assert!(matches!(error, Error::Interrupted { .. }), "{signal}: {error}");
        assert!(!error.is_invalid_video());
    }
}

#[test]
fn live_reports_killed_ffmpeg_as_interrupted() {
    let directory = tempdir().unwrap();
    let bytes = fs::read(generate_file(&directory, "long.mkv", LONG_VIDEO)).unwrap();
    let address = serve_bytes(bytes);
    let frames = Video::live(&address).unwrap().frames().unwrap();
    send_signal(address.as_ref(), "TERM");
    assert!(matches!(frames.last(), Some(Err(Error::Interrupted { .. }))));
}

/// Runs `check` on a valid video in a separate process, after the shell command `setup`.
fn run_isolated(test_name: &str, setup: &str, check: impl FnOnce(&Path)) {
    const VARIABLE: &str = "SFMVIT_TEST_VIDEO";
    if let Some(path) = env::var_os(VARIABLE) {
        return check(path.as_ref());
    }
    let directory = tempdir().unwrap();
    let output = Command::new("sh")
        .args(["-c", &format!("{setup}; exec \"$0\" --exact processes::{test_name}")])
        .arg(env::current_exe().unwrap())
        .env(VARIABLE, generate_file(&directory, "a.mp4", "-f lavfi -i testsrc2=s=64x48:d=1"))
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
}

#[test]
fn read_reports_descriptor_exhaustion_as_system_failure() {
    run_isolated("read_reports_descriptor_exhaustion_as_system_failure", "ulimit -n 64", |path| {
        let mut files: Vec<_> = std::iter::from_fn(|| fs::File::open(path).ok()).collect();
        let read = || Indexed::open(path, 25.0)?.read(&[1], create_tiny_sampling().scaling);
        assert!(read().is_err());
        while let Err(error) = read() {
            assert!(!error.is_invalid_video(), "{error}");
            assert!(error.to_string().contains("Too many open files"), "{error}");
            files.pop().unwrap();
        }
    });
}

#[test]
fn open_reports_missing_ffmpeg_as_system_failure() {
    run_isolated("open_reports_missing_ffmpeg_as_system_failure", "PATH=/nonexistent", |path| {
        let error = Video::open(path).unwrap_err();
        assert!(matches!(error, Error::FfmpegUnavailable { .. }) && !error.is_invalid_video());
        assert!(Video::open(path.with_extension("missing")).unwrap_err().is_invalid_video());
    });
}

#[test]
fn open_reports_ffprobe_out_of_memory_as_system_failure() {
    let setup = r#"PATH="${SFMVIT_TEST_VIDEO%/*}:$PATH"; stub="${PATH%%:*}/ffprobe"
        printf '#!/bin/sh\necho "[error] file:a.mp4: Cannot allocate memory" >&2; exit 1' >"$stub"
        chmod +x "$stub""#;
    run_isolated("open_reports_ffprobe_out_of_memory_as_system_failure", setup, |path| {
        let error = Video::open(path).unwrap_err();
        assert!(matches!(error, Error::System { .. }) && !error.is_invalid_video(), "{error}");
    });
}

#[test]
fn idle_videos_hold_no_descriptor_or_process() {
    run_isolated("idle_videos_hold_no_descriptor_or_process", "true", |path| {
        let count_descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
        let expected = count_descriptors();
        let (_video, indexed) = (Video::open(path).unwrap(), Indexed::open(path, 25.0).unwrap());
        indexed.read(&[3], create_tiny_sampling().scaling).unwrap();
        // The thread that drains a killed ffmpeg's log closes its pipe asynchronously.
        for _ in (0..3000).take_while(|_| count_descriptors() != expected) {
            thread::sleep(Duration::from_millis(10));
        }
        assert_eq!((count_descriptors(), list_children().len()), (expected, 0));
    });
}
