//! The smallest synthetic datasets, each in the directory `data`.

use std::sync::LazyLock;

use sfmvit_synthetic::MotionDataset;

use super::Snapshot;

const MOTION: MotionDataset = MotionDataset { train_clip_count: 4, test_clip_count: 4, seed: 0 };

pub static DETECTION_DATASET: LazyLock<Snapshot> = LazyLock::new(|| {
    Snapshot::capture(|workspace| MOTION.write_boxes(workspace.get_path("data")).unwrap())
});

pub static CLASSIFICATION_DATASET: LazyLock<Snapshot> = LazyLock::new(|| {
    Snapshot::capture(|workspace| MOTION.write_classes(workspace.get_path("data")).unwrap())
});
