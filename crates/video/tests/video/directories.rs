use std::fs;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ExtendedColorType, ImageEncoder, ImageFormat, Rgb, RgbImage};
use sfmvit_video::{Clips, Error, Keyframes, Moment, Sampling, Video};
use tempfile::{TempDir, tempdir};

use crate::common::{collect_clips, create_tiny_sampling, decode_index, decode_indices};

fn create_image(level: u8) -> DynamicImage {
    RgbImage::from_pixel(4, 2, Rgb([level; 3])).into()
}

fn create_frame_directory(names: impl IntoIterator<Item = impl AsRef<Path>>) -> TempDir {
    let directory = tempdir().unwrap();
    for (level, name) in (0..).zip(names) {
        let path = directory.path().join(name);
        create_image(level).save_with_format(path, ImageFormat::Png).unwrap();
    }
    directory
}

fn read_levels(directory: &Path) -> Vec<i64> {
    let frames = Video::open(directory).unwrap().frames().unwrap();
    frames.map(|timed| decode_index(&timed.unwrap().frame)).collect()
}

#[test]
fn open_sorts_frames_by_number_and_ignores_unrelated_files() {
    let directory = create_frame_directory([
        "cam2_8.png",
        "cam2_9.PNG",
        "cam2_10.jpg",
        "cam2_011.png",
        "cover.jpg",
    ]);
    for unrelated_name in [".DS_Store", "._cam2_8.png", "Thumbs.db", "notes1.txt"] {
        fs::write(directory.path().join(unrelated_name), "unrelated").unwrap();
    }
    assert_eq!(read_levels(directory.path()), [0, 1, 2, 3]);
}

#[test]
fn open_with_fps_keeps_dots_in_directory_id() {
    let parent = tempdir().unwrap();
    let directory = parent.path().join("take.1");
    fs::create_dir(&directory).unwrap();
    create_image(0).save(directory.join("0.png")).unwrap();
    let video = Video::open_with_fps(directory.join(""), 10.0).unwrap();
    assert_eq!((video.id(), video.header().duration), ("take.1", Some(0.1)));
}

#[test]
fn decode_converts_gray_alpha_and_16_bit_images_to_rgb() {
    let directory = tempdir().unwrap();
    let path = |name| directory.path().join(name);
    create_image(7).to_luma8().save(path("1.png")).unwrap();
    create_image(7).to_rgba8().save(path("2.png")).unwrap();
    create_image(7).to_rgb16().save(path("3.png")).unwrap();
    assert_eq!(read_levels(directory.path()), [7, 7, 7]);
}

#[test]
fn decode_applies_exif_rotation_and_rejects_truncated_jpeg() {
    let white_left = RgbImage::from_fn(32, 16, |x, _| Rgb([if x < 16 { 255 } else { 0 }; 3]));
    let clockwise_exif = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new(&mut bytes);
    encoder.set_exif_metadata(clockwise_exif.to_vec()).unwrap();
    encoder.write_image(&white_left, 32, 16, ExtendedColorType::Rgb8).unwrap();
    let directory = tempdir().unwrap();
    fs::write(directory.path().join("1.jpg"), &bytes).unwrap();
    fs::write(directory.path().join("2.jpg"), &bytes[..bytes.len() - 6]).unwrap();

    let mut frames = Video::open(directory.path()).unwrap().frames().unwrap();
    let frame = frames.next().unwrap().unwrap().frame;
    assert_eq!(frame.size(), (16, 32));
    assert!(frame.pixels()[15 * 3] > 250, "the top is white");
    assert!(matches!(frames.next(), Some(Err(Error::Truncated { .. }))));
}

#[test]
fn open_rejects_gaps_and_ambiguous_names() {
    let get_open_error =
        |names: &[&str]| Video::open(create_frame_directory(names).path()).unwrap_err().to_string();
    assert!(
        get_open_error(&["1.png", "2.png", "4.png"]).contains("frame 3 is missing after 2.png")
    );
    assert!(get_open_error(&["1.png", "01.png"]).contains("both 01.png and 1.png"));
    assert!(get_open_error(&["a1.png", "b2.png"]).contains("both a1.png and b2.png"));
    assert!(get_open_error(&[]).contains("no numbered PNG or JPEG"));
}

#[test]
fn clips_decode_only_sampled_files() {
    let directory = create_frame_directory((1..=60).map(|n| format!("{n}.png")));
    for unused in (2..=60).filter(|n| ![47, 49, 51, 53].contains(n)) {
        fs::write(directory.path().join(format!("{unused}.png")), "broken").unwrap();
    }
    let open = || Video::open(directory.path()).unwrap();
    for moment in [Moment::Seconds(2.0), Moment::Frame(51)] {
        let sampling = Sampling { frame_count: 4, ..create_tiny_sampling() };
        let actual = collect_clips(open(), sampling, Keyframes::At(vec![moment])).unwrap();
        assert_eq!(decode_indices(&actual[0]), [46, 48, 50, 52]);
    }
    assert!(open().scan().unwrap_err().to_string().contains("2.png"));
    let past_end =
        Clips::new(open(), create_tiny_sampling(), Keyframes::At(vec![Moment::Frame(61)]));
    assert!(matches!(past_end, Err(Error::KeyframeOutOfRange { .. })));
}

#[test]
fn open_ignores_optical_flow_images() {
    let names =
        ["img_00000.jpg", "img_00001.jpg", "flow_x_00000.jpg", "flow_y_00000.jpg", "x_1.png"];
    let directory = create_frame_directory(names);
    assert_eq!(read_levels(directory.path()), [0, 1]);
    let video = Video::open(&directory).unwrap();
    assert_eq!((video.has_timestamps(), video.first_frame_number()), (false, Some(0)));
    assert_eq!(read_levels(create_frame_directory(["x_1.png", "x_2.png"]).path()), [0, 1]);
}
