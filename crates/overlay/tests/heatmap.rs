//! Heatmap grids, decoded from the written PNG.

use sfmvit_overlay::{Error, Heatmap, write_heatmap_grid};
use sfmvit_video::Frame;
use tempfile::tempdir;

fn create_gray_frame(level: u8) -> Frame {
    Frame::new(8, 8, vec![level; 8 * 8 * 3]).unwrap()
}

fn create_heatmap(shape: [usize; 3], values: &[f32]) -> Heatmap {
    Heatmap { title: "Attention".into(), shape, values: values.into() }
}

#[test]
fn write_heatmap_grid_aligns_values_in_time_and_space() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("sheet.png");
    let frames: Vec<_> = (100..116).map(create_gray_frame).collect();
    // Top right in the clip's first half, and bottom left in its second.
    let moving = create_heatmap([2, 2, 2], &[-3.0, 7.0, -3.0, -3.0, -3.0, -3.0, 7.0, -3.0]);
    write_heatmap_grid(&frames, &[moving, create_heatmap([1, 1, 1], &[5.0])], &path).unwrap();

    let grid = image::open(&path).unwrap().into_rgb8();
    for column in 0..8 {
        let get_red = |row: u32, (x, y)| grid[(10 + column * 172 + x, 30 + row * 198 + y)][0];
        assert_eq!(u32::from(get_red(0, (84, 84))), 101 + 2 * column);
        let corners = [(20, 20), (148, 20), (20, 148), (148, 148)];
        let find_high_corners = |row| corners.map(|corner| get_red(row, corner) > 128);
        assert_eq!(find_high_corners(1), [false, column < 4, column >= 4, false]);
        assert_eq!(find_high_corners(2), [false; 4]);
    }
}

#[test]
fn write_heatmap_grid_rejects_invalid_arguments_without_writing() {
    let directory = tempdir().unwrap();
    for (frame_count, heatmap, name) in [
        (0, create_heatmap([1, 1, 1], &[0.0]), "a.png"),
        (1, create_heatmap([1, 1, 1], &[0.0]), "a.jpg"),
        (1, create_heatmap([1, 2, 1], &[0.0]), "a.png"),
        (1, create_heatmap([0, 1, 1], &[]), "a.png"),
        (1, create_heatmap([usize::MAX, 2, 1], &[0.0]), "a.png"),
        (1, create_heatmap([1, 1, 1], &[f32::NAN]), "a.png"),
    ] {
        let result = write_heatmap_grid(
            &vec![create_gray_frame(0); frame_count],
            &[heatmap],
            directory.path().join(name),
        );
        assert!(matches!(result, Err(Error::InvalidHeatmapGrid { .. })), "{result:?}");
    }
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}
