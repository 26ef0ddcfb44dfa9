use sfmvit_video::{Frame, Sampling, Scaling};

fn load_fixture(name: &str) -> Frame {
    let path = format!("{}/tests/fixtures/{name}.png", env!("CARGO_MANIFEST_DIR"));
    let image = image::open(path).unwrap().into_rgb8();
    Frame::new(image.width(), image.height(), image.into_raw()).unwrap()
}

#[test]
fn resize_matches_pillow_within_one_level() {
    for (width, height) in [(14, 14), (60, 11), (23, 37), (70, 45), (1, 1)] {
        let actual = load_fixture("noise").resize(width, height).unwrap();
        let expected = load_fixture(&format!("noise-{width}x{height}"));
        let pairs = actual.pixels().iter().zip(expected.pixels());
        let max_error = pairs.map(|(a, b)| a.abs_diff(*b)).max().unwrap();
        assert!(max_error <= 1, "{width} x {height} differs by {max_error}");
    }
}

#[test]
fn frame_rejects_invalid_sizes() {
    let message = Frame::new(2, 2, vec![0; 16]).unwrap_err().to_string();
    assert!(
        message.contains("must be 12 bytes (RGB, with no alpha or padding), got 16 bytes"),
        "{message}"
    );
    assert!(Frame::new(0, 2, vec![]).is_err());
    assert!(load_fixture("noise").resize(u32::MAX, u32::MAX).is_err());
}

#[test]
fn short_side_preserves_aspect_ratio_within_limit() {
    let short_side = |size, max_long_side| Scaling::ShortSide { size, max_long_side };
    assert_eq!(short_side(256, None).get_output_size(1920, 1080), (455, 256));
    assert_eq!(short_side(256, None).get_output_size(1080, 1920), (256, 455));
    assert_eq!(short_side(800, Some(1333)).get_output_size(1920, 1080), (1333, 750));
    assert_eq!(short_side(800, Some(1333)).get_output_size(640, 480), (1066, 800));
}

#[test]
fn sampling_deserializes_with_defaults_and_rejects_unknown_fields() {
    let text = r#"{"rate": 30, "scaling": {"short_side": {"size": 256}}}"#;
    let sampling: Sampling = serde_json::from_str(text).unwrap();
    assert_eq!((sampling.frame_count, sampling.fps), (32, 30.0));
    assert_eq!(sampling.scaling.get_output_size(512, 512), (256, 256));
    assert!(serde_json::from_str::<Sampling>(r#"{"fps": 30}"#).is_err());
}

#[test]
fn sampling_round_trips_stored_keys() {
    let text =
        r#"{"frames":8,"stride":4,"rate":30.0,"scaling":{"short_side":{"size":8,"max_long":9}}}"#;
    let sampling: Sampling = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_string(&sampling).unwrap(), text);
}

#[test]
fn flip_and_crop_preserve_channel_order() {
    let frame = Frame::new(3, 2, (0..18).collect()).unwrap();
    assert_eq!(frame.flip_horizontal().pixels()[..12], [6, 7, 8, 3, 4, 5, 0, 1, 2, 15, 16, 17]);
    assert_eq!(frame.crop(1, 1, 2, 1).unwrap().pixels(), [12, 13, 14, 15, 16, 17]);
    for (x, y, width, height) in [(2, 0, 2, 1), (0, 1, 1, 2), (0, 0, 0, 1), (u32::MAX, 0, 1, 1)] {
        assert!(frame.crop(x, y, width, height).is_err());
    }
}
