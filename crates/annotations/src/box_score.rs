//! The optional score of a box in a box file.

/// The value in the column after a box.
#[derive(Clone, Copy)]
pub(crate) enum BoxScore {
    Missing,
    Score(f64),
    /// A score if any such number in the file is fractional, and otherwise a person or track id.
    ScoreOrId(f64),
}

impl From<Option<f64>> for BoxScore {
    fn from(score: Option<f64>) -> Self {
        score.map_or(Self::Missing, Self::Score)
    }
}
