//! Fixtures and helpers that the test modules share.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use sfmvit_video::{
    Clip, Clips, Frame, Indexed, Keyframes, Result, Sampling, Scaling, TimedFrame, Video,
};
use tempfile::TempDir;

/// Returns the default sampling with 1 x 1 frames.
pub fn create_tiny_sampling() -> Sampling {
    Sampling { scaling: Scaling::Stretch { width: 1, height: 1 }, ..Sampling::default() }
}

pub fn collect_clips(video: Video, sampling: Sampling, keyframes: Keyframes) -> Result<Vec<Clip>> {
    Clips::with_keyframes(video, sampling, keyframes)?.collect()
}

pub fn read_frames(path: &Path) -> Result<Vec<TimedFrame>> {
    Video::open(path)?.frames()?.collect()
}

/// Returns the frame index that test videos encode as the red level.
pub fn decode_index(frame: &Frame) -> i64 {
    frame.pixels()[0].into()
}

pub fn decode_indices(clip: &Clip) -> Vec<i64> {
    clip.frames.iter().map(decode_index).collect()
}

/// Runs ffmpeg with `arguments` in `directory` to write the file `name`.
pub fn generate_file(directory: &TempDir, name: &str, arguments: &str) -> PathBuf {
    let status = Command::new("ffmpeg")
        .current_dir(directory)
        .args(["-nostdin", "-v", "error"])
        .args(arguments.split_whitespace())
        .arg(format!("file:{name}"))
        .status()
        .expect("these tests require ffmpeg");
    assert!(status.success());
    directory.path().join(name)
}

/// Builds ffmpeg arguments for 100 lossless frames whose red level is the frame index.
pub fn build_counter_arguments(fps: &str) -> String {
    format!(
        "-f lavfi -i nullsrc=s=16x16:r={fps},format=gbrp,geq=r=N:g=0:b=0,trim=end_frame=100 -c:v png"
    )
}

/// Accepts one loopback connection, passes it to `respond`, and returns the host and port.
pub fn serve_once(respond: impl FnOnce(TcpStream) -> io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    thread::spawn(move || respond(listener.accept()?.0));
    host
}

/// Returns the URL of a server that sends `bytes` and then closes the connection.
pub fn serve_bytes(bytes: Vec<u8>) -> String {
    format!("tcp://{}", serve_once(move |mut client| client.write_all(&bytes)))
}

/// Returns the first and last frame of `path`, read as a file and then as a live source. Asserts
/// that random access returns the same frames as the file.
pub fn read_with_all_readers(path: &Path) -> Vec<Frame> {
    let live = Video::live(serve_bytes(fs::read(path).unwrap())).unwrap();
    let mut streamed = Vec::new();
    for video in [Video::open(path).unwrap(), live] {
        let header = video.header();
        let frames: Vec<_> = video.frames().unwrap().map(|timed| timed.unwrap().frame).collect();
        assert_eq!(frames[0].size(), (header.width, header.height), "{path:?}");
        streamed.extend([frames[0].clone(), frames[frames.len() - 1].clone()]);
    }
    let indexed = Indexed::open(path, 25.0).unwrap();
    let (width, height) = indexed.size();
    let actual = indexed.read(&[1, indexed.frame_count()], Scaling::Stretch { width, height });
    assert_eq!(actual.unwrap(), streamed[..2], "{path:?}");
    streamed
}

#[cfg(target_os = "linux")]
pub struct ChildProcess {
    pub pid: String,
    pub group: String,
    pub arguments: String,
}

/// Lists the children of the test process.
#[cfg(target_os = "linux")]
pub fn list_children() -> Vec<ChildProcess> {
    let read_child = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        (fields[1] == std::process::id().to_string()).then(|| ChildProcess {
            pid: entry.file_name().to_string_lossy().into(),
            group: fields[2].into(),
            arguments: fs::read_to_string(entry.path().join("cmdline")).unwrap_or_default(),
        })
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(read_child).collect()
}
