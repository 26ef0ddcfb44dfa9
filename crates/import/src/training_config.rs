//! The Python configuration that OpenMMLab's runners store in a checkpoint. It is searched as text,
//! and never run.

use std::collections::HashMap;
use std::str::FromStr;

use sfmvit_weights::TRAINING_CONFIG_KEY;

/// The text without whitespace or quotes.
pub(crate) struct TrainingConfig(String);

impl TrainingConfig {
    pub fn from_metadata(metadata: &HashMap<String, String>) -> Self {
        let text = metadata.get(TRAINING_CONFIG_KEY).map_or("", String::as_str);
        // A line break ends a top-level assignment.
        let text =
            text.replace('\n', ";").replace(|c: char| c.is_whitespace() || "'\"".contains(c), "");
        Self(text)
    }

    /// The text after each `key=`, last first, because test pipelines follow training pipelines.
    fn find_values(&self, key: &str) -> Vec<&str> {
        let assignment = format!("{key}=");
        let starts = self.0.rmatch_indices(&assignment).map(|(start, _)| start);
        let is_whole_key =
            |&start: &usize| !self.0[..start].ends_with(|c: char| c.is_alphanumeric() || c == '_');
        starts.filter(is_whole_key).map(|start| &self.0[start + assignment.len()..]).collect()
    }

    /// The source text of a scalar value.
    pub fn get_text(&self, key: &str) -> Option<&str> {
        self.find_values(key).first()?.split([',', ')', ';']).next()
    }

    pub fn get_number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get_text(key)?.parse().ok()
    }

    pub fn get_flag(&self, key: &str) -> Option<bool> {
        self.get_text(key).map(|text| text == "True")
    }

    pub fn get_list<T: FromStr>(&self, key: &str) -> Option<Vec<T>> {
        let list =
            self.find_values(key).into_iter().find_map(|value| value.strip_prefix(['[', '(']))?;
        let items = list.split([']', ')']).next()?;
        items
            .split([',', ';'])
            .filter(|item| !item.is_empty())
            .map(|item| item.parse().ok())
            .collect()
    }
}
