//! From similarities to scores whose threshold of 0.5 means the same for any list of actions.
//!
//! 1. An action's margin is its logit less the log-sum-exp of the built-in negative prompts' logits.
//!    Negatives whose text is close to the action's are left out, or a synonym among them would
//!    halve its score. A common action gets a prior on top. The margin alone decides whether the
//!    score reaches 0.5, so several actions may hold at once.
//! 2. The strongest other requested action, synonyms apart, then lowers the score without taking it
//!    across 0.5. That ranks "running" lower on a clip that fits "walking" better.
//!
//! The constants were chosen on training data, as `docs/open-vocabulary.md` describes.

use sfmvit_models::BackboneKind;

/// What most people do most of the time, and whether it requires motion. Each is among the negatives.
pub(crate) const COMMON_ACTIONS: [(&str, bool); 3] =
    [("walking", true), ("standing still", false), ("sitting", false)];

/// The cosine similarity of centred embeddings from which a negative is an action's synonym.
const NEGATIVE_SYNONYM_SIMILARITY: f32 = 0.5;
/// The same for two requested actions, which the user has already distinguished.
const ACTION_SYNONYM_SIMILARITY: f32 = 0.65;
/// The same for an action to count as one of the common ones.
const COMMON_ACTION_SIMILARITY: f32 = 0.75;
/// The log prior odds of a common action over any other.
const COMMON_ACTION_PRIOR: f32 = 2.0;
/// The margin that gives a score of 0.5.
const THRESHOLD_MARGIN: f32 = -1.3;
/// The score's logit for each unit of margin.
const LOGIT_SCALE: f32 = 0.5;

/// A stream's weight in the fused logit, before normalisation.
fn get_stream_weight(kind: BackboneKind) -> f32 {
    if kind == BackboneKind::Siglip { 0.6 } else { 0.4 }
}

/// One backbone's text embeddings, each `[phrases, width]`.
pub(crate) struct StreamEmbeddings {
    pub kind: BackboneKind,
    pub width: usize,
    pub logit_scale: f32,
    pub actions: Vec<f32>,
    pub negatives: Vec<f32>,
}

#[derive(Clone, Debug)]
struct Action {
    /// Its dot product with a clip's embedding is the fused logit.
    weights: Vec<f32>,
    /// For a person who is still, and for one who moves.
    log_priors: [f32; 2],
    /// The negatives that are not its synonyms.
    negative_indices: Vec<usize>,
    /// The requested actions that are neither itself nor its synonyms.
    competitor_indices: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Calibration {
    actions: Vec<Action>,
    /// As [`Action::weights`].
    negatives: Vec<Vec<f32>>,
}

impl Calibration {
    /// `common` is [`COMMON_ACTIONS`], with each phrase as its index among the negatives.
    pub fn new(streams: &[StreamEmbeddings], common: &[(usize, bool)]) -> Self {
        let actions = fuse_streams(streams, |stream| &stream.actions);
        let negatives = fuse_streams(streams, |stream| &stream.negatives);

        // All prompts share a large common component, which would make every pair look alike.
        let mean = average_rows(&negatives);
        let center = |row: &Vec<f32>| {
            scale_to(&Vec::from_iter(row.iter().zip(&mean).map(|(value, mean)| value - mean)), 1.0)
        };
        let [action_directions, negative_directions] =
            [&actions, &negatives].map(|rows| Vec::from_iter(rows.iter().map(center)));
        let create_action = |(index, weights): (usize, Vec<f32>)| {
            let find_distinct = |others: &[Vec<f32>], limit: f32| {
                let is_distinct =
                    |&other: &usize| dot(&action_directions[index], &others[other]) < limit;
                (0..others.len()).filter(is_distinct).collect()
            };
            let get_log_prior = |is_moving: bool| {
                let is_common = common.iter().any(|&(negative, requires_motion)| {
                    let similarity = dot(&action_directions[index], &negative_directions[negative]);
                    similarity >= COMMON_ACTION_SIMILARITY && (is_moving || !requires_motion)
                });
                if is_common { COMMON_ACTION_PRIOR } else { 0.0 }
            };
            Action {
                weights,
                log_priors: [false, true].map(get_log_prior),
                negative_indices: find_distinct(&negative_directions, NEGATIVE_SYNONYM_SIMILARITY),
                competitor_indices: find_distinct(&action_directions, ACTION_SYNONYM_SIMILARITY),
            }
        };
        Self { actions: actions.into_iter().enumerate().map(create_action).collect(), negatives }
    }

    /// Each action's weights, followed by the mean of the negatives'.
    pub fn into_classifier(self) -> Vec<Vec<f32>> {
        let actions = self.actions.into_iter().map(|action| action.weights);
        actions.chain([average_rows(&self.negatives)]).collect()
    }

    /// Each action's score for a clip's `embedding`: every stream's at unit length, concatenated.
    pub fn score(&self, embedding: &[f32], is_moving: bool) -> Vec<f32> {
        let negatives =
            Vec::from_iter(self.negatives.iter().map(|weights| dot(weights, embedding)));
        let logits =
            Vec::from_iter(self.actions.iter().map(|action| dot(&action.weights, embedding)));
        let score_action = |(action, &logit): (&Action, &f32)| {
            let odds = action
                .negative_indices
                .iter()
                .map(|&index| f64::from(negatives[index] - logit).exp());
            let margin = action.log_priors[usize::from(is_moving)] - odds.sum::<f64>().ln() as f32;
            let score = sigmoid(LOGIT_SCALE * (margin - THRESHOLD_MARGIN));
            let competitors = action.competitor_indices.iter().map(|&index| logits[index]);
            let preference = sigmoid(logit - competitors.fold(f32::NEG_INFINITY, f32::max));
            let floor = if score >= 0.5 { 0.5 } else { 0.0 };
            floor + (score - floor) * preference
        };
        self.actions.iter().zip(&logits).map(score_action).collect()
    }
}

/// The mean of `rows`, of which there is at least one.
pub(crate) fn average_rows(rows: &[Vec<f32>]) -> Vec<f32> {
    let get_mean =
        |column| rows.iter().map(|row: &Vec<f32>| row[column]).sum::<f32>() / rows.len() as f32;
    (0..rows[0].len()).map(get_mean).collect()
}

fn sigmoid(x: f32) -> f32 {
    (1.0 + (-x).exp()).recip()
}

/// For each phrase, every stream's embedding at the length of its weighted logit scale.
fn fuse_streams(
    streams: &[StreamEmbeddings],
    select: impl Fn(&StreamEmbeddings) -> &Vec<f32>,
) -> Vec<Vec<f32>> {
    let total_weight: f32 = streams.iter().map(|stream| get_stream_weight(stream.kind)).sum();
    let mut rows = vec![Vec::new(); select(&streams[0]).len() / streams[0].width];
    for stream in streams {
        let length = stream.logit_scale * get_stream_weight(stream.kind) / total_weight;
        for (row, embedding) in rows.iter_mut().zip(select(stream).chunks(stream.width)) {
            row.extend(scale_to(embedding, length));
        }
    }
    rows
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn scale_to(vector: &[f32], length: f32) -> Vec<f32> {
    let factor = length / dot(vector, vector).sqrt().max(f32::MIN_POSITIVE.sqrt());
    vector.iter().map(|value| value * factor).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDTH: usize = 12;
    /// Phrases 0 to 7 are the negatives, so 8 and above are new.
    const NEGATIVE_COUNT: usize = 8;
    const COMMON_INDEX: usize = 7;

    /// A vector with these components, such as a phrase or a clip that shows several.
    fn create_vector(components: &[(usize, f32)]) -> Vec<f32> {
        let mut vector = vec![0.0; WIDTH];
        components.iter().for_each(|&(index, value)| vector[index] = value);
        scale_to(&vector, 1.0)
    }

    fn create_phrase(index: usize) -> Vec<f32> {
        create_vector(&[(index, 1.0)])
    }

    fn score(actions: &[Vec<f32>], clip: &[(usize, f32)]) -> Vec<f32> {
        create_calibration(actions).score(&create_vector(clip), true)
    }

    fn create_calibration(actions: &[Vec<f32>]) -> Calibration {
        let stream = StreamEmbeddings {
            kind: BackboneKind::Siglip,
            width: WIDTH,
            logit_scale: 10.0,
            actions: actions.concat(),
            negatives: (0..NEGATIVE_COUNT).flat_map(create_phrase).collect(),
        };
        Calibration::new(&[stream], &[(COMMON_INDEX, true)])
    }

    #[test]
    fn single_action_is_scored_against_the_negatives() {
        // The margins are 10 - ln 8 and -ln(e^10 + 7).
        assert!((score(&[create_phrase(8)], &[(8, 1.0)])[0] - 0.990_15).abs() < 1e-4);
        assert!((score(&[create_phrase(8)], &[(0, 1.0)])[0] - 0.012_74).abs() < 1e-4);
    }

    #[test]
    fn negative_that_equals_the_action_is_left_out() {
        assert!(score(&[create_phrase(0)], &[(0, 1.0)])[0] > 0.99);
    }

    #[test]
    fn common_action_needs_less_evidence_unless_its_motion_is_absent() {
        // On a clip that shows none of the phrases, the margins are 2 - ln 7 and -ln 7.
        assert!(score(&[create_phrase(COMMON_INDEX)], &[(11, 1.0)])[0] > 0.5);
        assert!(score(&[create_phrase(0)], &[(11, 1.0)])[0] < 0.5);
        let walking = create_calibration(&[create_phrase(COMMON_INDEX)]);
        assert!(walking.score(&create_phrase(11), false)[0] < 0.5);
    }

    #[test]
    fn synonym_changes_no_score() {
        let (clip, synonym) =
            ([(8, 1.0), (9, 0.5), (11, 0.2)], create_vector(&[(8, 1.0), (11, 0.3)]));
        let alone = score(&[create_phrase(8)], &clip)[0];
        assert_eq!(score(&[create_phrase(8), synonym], &clip)[0], alone);
    }

    #[test]
    fn other_actions_lower_a_score_but_never_across_the_threshold() {
        for strength in (0..=20).map(|step| step as f32 / 20.0) {
            let clip = [(8, strength), (9, 1.0), (0, 0.5)];
            let alone = score(&[create_phrase(8)], &clip)[0];
            let together = score(&[create_phrase(8), create_phrase(9)], &clip);
            assert!(together[0] < alone && together[1] > 0.5, "{strength}");
            assert_eq!(together[0] >= 0.5, alone >= 0.5, "{strength}");
            assert_eq!(alone >= 0.5, strength > 0.37, "{strength}");
        }
    }
}
