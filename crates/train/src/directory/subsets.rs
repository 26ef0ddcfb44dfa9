//! Seeded subsets of a dataset's training videos: a few shots, a held-out split, and folds.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fastrand::Rng;
use sfmvit_annotations::{Dataset, Split};

use super::dataset::DatasetDirectory;

/// One in this many videos is held out.
pub(crate) const FOLD_COUNT: usize = 5;

/// The actions of each video. A background video has none.
pub(crate) type VideoActions<K> = BTreeMap<K, BTreeSet<usize>>;

/// The videos of each action, and the background videos, each in a random order.
fn shuffle_by_action<K: Clone>(videos: &VideoActions<K>, seed: u64) -> Vec<Vec<K>> {
    let mut groups: BTreeMap<Option<usize>, Vec<K>> = BTreeMap::new();
    for (video, actions) in videos {
        let background = actions.is_empty().then_some(None);
        for action in actions.iter().copied().map(Some).chain(background) {
            groups.entry(action).or_default().push(video.clone());
        }
    }
    let (mut groups, mut rng) = (Vec::from_iter(groups.into_values()), Rng::with_seed(seed));
    groups.iter_mut().for_each(|group| rng.shuffle(group));
    groups
}

/// Every video once, with those of an action adjacent. Taking every nth gives a stratified sample.
pub(crate) fn order_by_action<K: Clone + Ord>(videos: &VideoActions<K>, seed: u64) -> Vec<K> {
    let mut groups = shuffle_by_action(videos, seed);
    // A video with several actions counts for its rarest.
    groups.sort_by_key(Vec::len);
    let mut seen = BTreeSet::new();
    groups.into_iter().flatten().filter(|video| seen.insert(video.clone())).collect()
}

fn list_box_actions(split: &Split) -> VideoActions<String> {
    let annotations = &split.annotations;
    let ids = split.collect_video_ids().into_iter();
    let mut videos = VideoActions::from_iter(ids.map(|id| (id.to_owned(), BTreeSet::new())));
    for row in &annotations.rows {
        if let Some(actions) = videos.get_mut(&*row.keyframe.video) {
            actions.insert(row.action as usize);
        }
    }
    videos
}

fn retain_videos(split: &mut Split, keep: impl Fn(&str) -> bool) {
    let annotations = &mut split.annotations;
    annotations.rows.retain(|row| keep(&row.keyframe.video));
    annotations.empty_keyframes.retain(|keyframe| keep(&keyframe.video));
    annotations.background_videos.retain(|video| keep(video));
}

impl DatasetDirectory {
    /// Keeps `shot_count` training videos of each action, and as many background videos.
    pub fn retain_shots(&mut self, shot_count: usize, seed: u64) {
        let draw_videos = |videos: VideoActions<String>| -> HashSet<String> {
            let groups = shuffle_by_action(&videos, seed).into_iter();
            groups.flat_map(|group| group.into_iter().take(shot_count)).collect()
        };
        match self {
            Self::Detection(dataset) => {
                for split in dataset.splits.iter_mut().filter(|split| split.name == "train") {
                    let drawn = draw_videos(list_box_actions(split));
                    retain_videos(split, |video| drawn.contains(video));
                }
            }
            Self::Classification(dataset) => {
                for split in dataset.splits.iter_mut().filter(|split| split.name == "train") {
                    let clips = split.clips.iter();
                    let drawn = draw_videos(
                        clips.map(|clip| (clip.name.clone(), [clip.class].into())).collect(),
                    );
                    split.clips.retain(|clip| drawn.contains(&clip.name));
                }
            }
            Self::Spans(dataset) => {
                for split in dataset.splits.iter_mut().filter(|split| split.name == "train") {
                    let videos = split.videos.iter().map(|video| {
                        (
                            video.id.clone(),
                            video.spans.iter().map(|span| span.action_index).collect(),
                        )
                    });
                    let drawn = draw_videos(videos.collect());
                    split.videos.retain(|video| drawn.contains(&video.id));
                }
            }
        }
    }
}

/// Moves one in [`FOLD_COUNT`] training videos to a new val split, and returns their number. It
/// returns `None`, and changes nothing, if there is a val split or too few videos have an action.
pub(crate) fn hold_out_videos(dataset: &mut Dataset, seed: u64) -> Option<usize> {
    if dataset.split("val").is_some() {
        return None;
    }
    let train = dataset.splits.iter_mut().find(|split| split.name == "train")?;
    let videos = list_box_actions(train);
    let ordered = order_by_action(&videos, seed).into_iter();
    let held_out: HashSet<String> = ordered.skip(FOLD_COUNT - 1).step_by(FOLD_COUNT).collect();
    held_out.iter().find(|video| !videos[*video].is_empty())?;
    videos.iter().find(|(video, actions)| !actions.is_empty() && !held_out.contains(*video))?;
    let mut validation = Split { name: "val", ..train.clone() };
    retain_videos(&mut validation, |video| held_out.contains(video));
    retain_videos(train, |video| !held_out.contains(video));
    dataset.splits.push(validation);
    Some(held_out.len())
}

#[test]
fn order_by_action_lists_each_video_once_and_groups_the_actions() {
    let create_actions = |video: usize| match video % 3 {
        0 => BTreeSet::new(),
        action => [action].into(),
    };
    let mut videos = VideoActions::from_iter((0..15).map(|video| (video, create_actions(video))));
    videos.insert(15, [1, 2].into());
    let order = order_by_action(&videos, 0);
    assert_eq!(BTreeSet::from_iter(&order).len(), 16);
    assert_eq!(order.len(), 16);
    assert!(order[..5].iter().all(|video| videos[video].is_empty()));
    assert!(order[5..11].iter().all(|video| videos[video].contains(&1)));
    assert_eq!(order, order_by_action(&videos, 0));
    assert_ne!(order, order_by_action(&videos, 1));
}
