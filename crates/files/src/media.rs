//! Detecting video and image files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Video containers and elementary streams, the most common first.
pub const VIDEO_EXTENSIONS: &[&str] = &[
    "mp4", "mkv", "webm", "avi", "mov", "m4v", "mpg", "mpeg", "wmv", "flv", "ts", "mts", "ogv",
    "gif", "3gp", "m2ts", "mxf", "y4m", "asf", "264", "265", "266", "3g2", "3gp2", "3gpp", "amv",
    "apng", "av1", "avc", "bik", "cine", "dav", "dif", "divx", "drc", "dv", "dvr-ms", "evo", "f4v",
    "flc", "fli", "gxf", "h261", "h263", "h264", "h265", "h266", "hevc", "insv", "ismv", "ivf",
    "m1v", "m2p", "m2t", "m2v", "m4s", "mj2", "mjpeg", "mjpg", "mk3d", "mod", "mp2v", "mp4v",
    "mpe", "mpv", "nsv", "nut", "obu", "ogg", "ogm", "qt", "r3d", "rm", "rmvb", "swf", "tod",
    "trp", "vc1", "vob", "vro", "vvc", "wm", "wtv", "xvid",
];

const IMAGE_EXTENSIONS: &[&str] = &[
    "jpg", "png", "jpeg", "avif", "bmp", "exr", "heic", "jfif", "jp2", "pgm", "ppm", "tga", "tif",
    "tiff", "webp",
];

/// Sidecar files in video directories: audio, documents, archives, arrays, camera previews and
/// partial downloads.
const SIDECAR_EXTENSIONS: &[&str] = &[
    "7z",
    "aac",
    "bak",
    "cache",
    "crdownload",
    "csv",
    "db",
    "doc",
    "docx",
    "flac",
    "flo",
    "gz",
    "h5",
    "hdf5",
    "ico",
    "ini",
    "json",
    "lnk",
    "lrf",
    "lrv",
    "m4a",
    "mat",
    "mp3",
    "npy",
    "npz",
    "ods",
    "odt",
    "opus",
    "parquet",
    "part",
    "pdf",
    "pickle",
    "pkl",
    "pt",
    "pth",
    "pyc",
    "rar",
    "safetensors",
    "srt",
    "tar",
    "tgz",
    "thm",
    "tmp",
    "txt",
    "wav",
    "xls",
    "xlsx",
    "xml",
    "xz",
    "zip",
];

/// The number of leading bytes that are read to distinguish binary data from text.
const PROBE_BYTES: u64 = 4096;

/// Whether `path` has the extension of a video container or stream, in any letter case. It does
/// not access the file.
pub fn is_video_path(path: &Path) -> bool {
    has_any_extension(path, VIDEO_EXTENSIONS)
}

/// Whether `path` has the extension of an image, in any letter case.
pub fn is_image_path(path: &Path) -> bool {
    has_any_extension(path, IMAGE_EXTENSIONS)
}

/// Whether a dataset's file counts as a video. A binary file of an unknown type does, so that it is
/// either decoded or reported as unreadable, and never skipped.
pub fn is_video_file(path: &Path) -> bool {
    if is_video_path(path) {
        return !path.is_dir();
    }
    !is_image_path(path) && !has_any_extension(path, SIDECAR_EXTENSIONS) && is_binary_file(path)
}

/// Whether `path` has the extension `expected`, in any letter case.
pub fn has_extension(path: &Path, expected: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(expected))
}

fn has_any_extension(path: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|extension| has_extension(path, extension))
}

fn is_binary_file(path: &Path) -> bool {
    let mut header = Vec::new();
    let is_read = path.is_file()
        && File::open(path)
            .and_then(|file| file.take(PROBE_BYTES).read_to_end(&mut header))
            .is_ok();
    let is_utf16 = header.starts_with(b"\xff\xfe") || header.starts_with(b"\xfe\xff");
    is_read && !is_utf16 && header.contains(&0)
}
