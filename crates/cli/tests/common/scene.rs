//! A short video, its boxes and a model.

use std::sync::LazyLock;

use sfmvit::models::{Preset, StorageDtype};
use sfmvit::{LabelMap, Model};

use super::{Snapshot, Workspace};

pub const BOXES: &str =
    "street,0,0.1,0.1,0.4,0.9\nstreet,1,0.15,0.1,0.45,0.9\nstreet,1,0.6,0.2,0.9,1\n";
pub const DETECT: &str = "detect --model model --boxes boxes.csv";

static SCENE: LazyLock<Snapshot> = LazyLock::new(|| {
    Snapshot::capture(|workspace| {
        workspace.run_ffmpeg("-f lavfi -i testsrc2=s=160x120:r=25:d=2 -pix_fmt yuv420p street.mp4");
        let mut config = Preset::SfmvitTiny.to_config();
        config.labels = LabelMap::numbered(3);
        Model::random(config, 0)
            .unwrap()
            .save(workspace.get_path("model"), StorageDtype::F32)
            .unwrap();
        workspace.write_file("boxes.csv", BOXES).write_file("labels.txt", "walk\ntalk\nrun\n");
    })
});

/// A workspace with two seconds of `street.mp4`, `boxes.csv`, a `model` of three actions and
/// `labels.txt`.
pub fn create_scene() -> Workspace {
    SCENE.create_workspace()
}
