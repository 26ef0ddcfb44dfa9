//! A training run's metrics as csv.

use sfmvit_metrics::EpochRecord;

/// Renders one row per epoch under the header `epoch,loss,rate,<metric_column>,seconds`. Metrics
/// have full precision. `metric_column`, such as `map`, is written unescaped.
pub fn render_epochs_csv(epochs: &[EpochRecord], metric_column: &str) -> String {
    let mut csv = format!("epoch,loss,rate,{metric_column},seconds\n");
    for EpochRecord { epoch, loss, learning_rate, score, seconds } in epochs {
        let score = score.map(|score| score.to_string()).unwrap_or_default();
        csv += &format!("{epoch},{loss},{learning_rate},{score},{seconds:.3}\n");
    }
    csv
}
