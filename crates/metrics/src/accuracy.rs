//! Classification accuracy.

use std::collections::BTreeMap;

use serde::Serialize;
use sfmvit_annotations::LabelMap;

/// A classifier's accuracy on a set of videos. A class that ties with the true class ranks above
/// it.
///
/// ```
/// use sfmvit_annotations::LabelMap;
/// use sfmvit_metrics::Accuracy;
///
/// let results = [(0, vec![0.9, 0.1]), (1, vec![0.5, 0.5])];
/// assert_eq!(Accuracy::new(&LabelMap::numbered(2), &results).top1, 0.5);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Accuracy {
    /// The fraction of videos whose true class ranks first, in 0..1; 0 with no videos.
    pub top1: f64,
    /// The fraction of videos whose true class is in the top five.
    pub top5: f64,
    /// The unweighted mean accuracy of the classes that have videos.
    pub mean_per_class: f64,
    /// The number of scored videos.
    #[serde(rename = "videos")]
    pub video_count: usize,
    /// The number of missing or unreadable videos. The caller sets this.
    #[serde(rename = "skipped")]
    pub skipped_count: usize,
    /// Caveats about the score. The caller sets this.
    pub warnings: Vec<String>,
    /// Every class, in the label map's order.
    pub per_class: Vec<ClassAccuracy>,
    /// The non-zero cells of the confusion matrix, in row-major order.
    pub confusion: Vec<ConfusionCell>,
}

/// The accuracy on one class's videos.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassAccuracy {
    /// The class's id.
    pub id: u32,
    /// The class's name.
    pub name: String,
    /// The number of videos of this class.
    #[serde(rename = "videos")]
    pub video_count: usize,
    /// The number of those videos that were classified correctly.
    #[serde(rename = "correct")]
    pub correct_count: usize,
    /// `correct_count / video_count`, or `None` with no videos.
    pub accuracy: Option<f64>,
}

/// A cell of the confusion matrix. Classes have the ids of [`Accuracy::per_class`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ConfusionCell {
    /// The true class's id.
    #[serde(rename = "truth")]
    pub true_id: u32,
    /// The id of the class that ranks first.
    #[serde(rename = "predicted")]
    pub predicted_id: u32,
    /// The true class's index in [`Accuracy::per_class`].
    #[serde(skip)]
    pub true_index: usize,
    /// The predicted class's index in [`Accuracy::per_class`].
    #[serde(skip)]
    pub predicted_index: usize,
    /// The number of videos with this true and predicted class.
    #[serde(rename = "videos")]
    pub video_count: usize,
}

impl Accuracy {
    /// Computes the accuracy from each video's true class and probabilities, both indexed like
    /// `labels`.
    ///
    /// # Panics
    ///
    /// If a class index is out of range, or a video does not have one probability for each label.
    pub fn new(labels: &LabelMap, results: &[(usize, Vec<f32>)]) -> Self {
        let mut cell_counts: BTreeMap<(usize, usize), usize> = BTreeMap::new();
        let mut class_sizes = vec![0; labels.len()];
        let (mut top1_count, mut top5_count) = (0, 0);
        for &(true_index, ref scores) in results {
            assert_eq!(scores.len(), labels.len(), "expected one probability for each label");
            let higher_ranked = find_higher_ranked_classes(true_index, scores);
            let top_class = higher_ranked.clone().min_by(|&a, &b| scores[b].total_cmp(&scores[a]));
            *cell_counts.entry((true_index, top_class.unwrap_or(true_index))).or_default() += 1;
            class_sizes[true_index] += 1;
            top1_count += usize::from(top_class.is_none());
            top5_count += usize::from(higher_ranked.count() < 5);
        }

        let mut per_class = Vec::with_capacity(labels.len());
        let (mut accuracy_sum, mut scored_class_count) = (0.0, 0_u32);
        for (index, label) in labels.iter().enumerate() {
            let video_count = class_sizes[index];
            let correct_count = cell_counts.get(&(index, index)).copied().unwrap_or(0);
            let accuracy = (video_count > 0).then(|| correct_count as f64 / video_count as f64);
            if let Some(accuracy) = accuracy {
                accuracy_sum += accuracy;
                scored_class_count += 1;
            }
            let (id, name) = (label.id, label.name.clone());
            per_class.push(ClassAccuracy { id, name, video_count, correct_count, accuracy });
        }

        let mut confusion = Vec::with_capacity(cell_counts.len());
        for ((true_index, predicted_index), video_count) in cell_counts {
            confusion.push(ConfusionCell {
                true_id: per_class[true_index].id,
                predicted_id: per_class[predicted_index].id,
                true_index,
                predicted_index,
                video_count,
            });
        }
        let denominator = results.len().max(1) as f64;
        Self {
            top1: top1_count as f64 / denominator,
            top5: top5_count as f64 / denominator,
            mean_per_class: accuracy_sum / f64::from(scored_class_count.max(1)),
            video_count: results.len(),
            skipped_count: 0,
            warnings: Vec::new(),
            per_class,
            confusion,
        }
    }
}

/// The classes that rank above `true_index`. A tie, or NaN on either side, ranks above it.
fn find_higher_ranked_classes(
    true_index: usize,
    scores: &[f32],
) -> impl Iterator<Item = usize> + Clone {
    let is_lower = move |index: usize| scores[index] < scores[true_index];
    (0..scores.len()).filter(move |&index| index != true_index && !is_lower(index))
}
