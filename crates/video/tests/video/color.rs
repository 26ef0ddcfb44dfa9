//! High bit depths, HDR and unusual color tags.

use std::fs;

use image::{ImageBuffer, Luma};
use sfmvit_video::Frame;
use tempfile::tempdir;

use crate::common::{generate_file, read_frames, read_with_all_readers};

fn get_pixel(frame: &Frame, x: usize) -> [u8; 3] {
    frame.pixels().as_chunks().0[x]
}

#[test]
fn decode_expands_narrow_16_bit_range() {
    let directory = tempdir().unwrap();
    let get_level = |x: u32, _| Luma([[3000u16, 3400, 4020][x as usize / 16]]);
    for name in ["1.png", "2.png"] {
        ImageBuffer::from_fn(48, 16, get_level).save(directory.path().join(name)).unwrap();
    }
    let mut actual = vec![read_frames(directory.path()).unwrap().remove(0).frame];
    let video_directory = tempdir().unwrap();
    let input = format!("-i {}/%d.png", directory.path().display());
    for (name, options) in [("gray.mkv", "-c:v ffv1"), ("png.mkv", "-c:v png")] {
        actual.extend(read_with_all_readers(&generate_file(
            &video_directory,
            name,
            &format!("{input} {options}"),
        )));
    }
    for frame in actual {
        assert_eq!([0, 24, 47].map(|x| get_pixel(&frame, x)), [[0; 3], [100; 3], [255; 3]]);
    }
}

#[test]
fn decode_uses_one_16_bit_range_per_video() {
    let (directory, video_directory) = (tempdir().unwrap(), tempdir().unwrap());
    for number in 1..=20 {
        // A warmer object enters at frame 11.
        let max_level = if number > 10 { 4020 } else { 3400 };
        let image = ImageBuffer::from_fn(48, 16, |x, _| {
            Luma([[3000u16, 3400, max_level][x as usize / 16]])
        });
        image.save(directory.path().join(format!("{number}.png"))).unwrap();
    }
    let file = generate_file(
        &video_directory,
        "gray.mkv",
        &format!("-i {}/%d.png -c:v ffv1", directory.path().display()),
    );
    for path in [directory.path(), &file] {
        let levels =
            read_frames(path).unwrap().into_iter().map(|timed| get_pixel(&timed.frame, 24));
        assert_eq!(Vec::from_iter(levels), [[100; 3]; 20]);
    }
}

/// Encodes display light in cd/m² as a PQ or HLG signal, by ITU-R BT.2100.
fn encode_hdr(transfer: &str, light: [f64; 3]) -> [f64; 3] {
    if transfer == "smpte2084" {
        let power = light.map(|nits| (nits / 10_000.0).powf(0.159_301_757_8));
        return power
            .map(|y| ((0.835_937_5 + 18.851_562_5 * y) / (1.0 + 18.6875 * y)).powf(78.843_75));
    }
    let luminance = (0.2627 * light[0] + 0.678 * light[1] + 0.0593 * light[2]) / 1000.0;
    light.map(|nits| match nits / 1000.0 * luminance.powf(-0.2 / 1.2) {
        scene if scene <= 1.0 / 12.0 => (3.0 * scene).sqrt(),
        scene => 0.178_832_77 * (12.0 * scene - 0.284_668_92).ln() + 0.559_910_73,
    })
}

#[test]
fn decode_tone_maps_pq_and_hlg_to_sdr() {
    const BT709_TO_BT2020: [[f64; 3]; 3] =
        [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]];
    let directory = tempdir().unwrap();
    let colors = [[40u8, 40, 40], [128, 128, 128], [190, 90, 70], [80, 160, 200]];
    for transfer in ["smpte2084", "arib-std-b67"] {
        let encode_color = |color: [u8; 3]| {
            let linear = color.map(|level| (f64::from(level) / 255.0).powf(2.4) * 203.0);
            let light = BT709_TO_BT2020.map(|row| row.iter().zip(linear).map(|(a, b)| a * b).sum());
            let samples = encode_hdr(transfer, light).map(|signal| (signal * 65535.0) as u16);
            samples.map(u16::to_le_bytes).as_flattened().repeat(16)
        };
        fs::write(directory.path().join("hdr.raw"), colors.map(encode_color).concat().repeat(32))
            .unwrap();
        let arguments = format!(
            "-f rawvideo -pixel_format rgb48le -video_size 64x16 -i hdr.raw \
             -vf scale=out_color_matrix=bt2020:out_range=tv,format=yuv420p10le,\
             setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc={transfer} \
             -colorspace bt2020nc -color_primaries bt2020 -color_trc {transfer} -c:v ffv1"
        );
        let path = generate_file(&directory, &format!("{transfer}.mkv"), &arguments);
        for frame in read_with_all_readers(&path) {
            for (index, expected) in colors.iter().enumerate() {
                // 10-bit YUV adds an error of up to 4 levels. Without tone mapping the error
                // exceeds 20.
                let actual = get_pixel(&frame, index * 16 + 8);
                let is_close = actual.iter().zip(expected).all(|(a, b)| a.abs_diff(*b) <= 4);
                assert!(is_close, "{transfer}: {actual:?}, expected {expected:?}");
            }
        }
    }
}

#[test]
fn decode_ignores_reserved_and_log_tags() {
    let directory = tempdir().unwrap();
    let source =
        generate_file(&directory, "a.mkv", "-f lavfi -i testsrc2=s=64x48:d=0.2 -c:v libx264");
    let retag = |name, tags| {
        generate_file(&directory, name, &format!("-i a.mkv -c copy -bsf:v h264_metadata={tags}"))
    };
    let expected = read_with_all_readers(&source);
    for (name, tags) in [
        ("log.mkv", "transfer_characteristics=9:matrix_coefficients=3:colour_primaries=3"),
        ("reserved.mkv", "transfer_characteristics=0:colour_primaries=0"),
        ("sqrt.mkv", "transfer_characteristics=10"),
    ] {
        assert_eq!(read_with_all_readers(&retag(name, tags)), expected, "{name}");
    }
    for (name, tags) in [("8.mkv", "matrix_coefficients=8"), ("10.mkv", "matrix_coefficients=10")] {
        assert_eq!(read_frames(&retag(name, tags)).unwrap().len(), 5, "{name}");
    }
}
