//! The ONNX metadata that exporters write, whose values are Python literals.

use rten::ModelMetadata;

use crate::{ModelError, Settings};

const PERSON_SYNONYMS: &[&str] = &["persons", "people", "pedestrian", "human"];
/// The maximum number of class names in an error message.
const MAX_LISTED_CLASSES: usize = 12;

pub struct Metadata {
    /// The class names; empty if unknown.
    pub class_names: Vec<String>,
    /// Whether each box is followed by keypoints or mask coefficients.
    pub has_extra_channels: bool,
    /// Whether the model is known not to need NMS.
    pub is_end_to_end: bool,
    /// The input's long side at export.
    pub export_size: usize,
    /// Both sides of the input must be multiples of this.
    pub stride: usize,
}

impl Metadata {
    pub fn read(fields: &ModelMetadata) -> Result<Self, ModelError> {
        let get_field = |name| fields.get(name).unwrap_or_default();
        let parse_max_integer = |name, limit| {
            let digit_runs = get_field(name).split(|c: char| !c.is_ascii_digit());
            let maximum = digit_runs.filter_map(|digits| digits.parse().ok()).max();
            maximum.filter(|value| (1..=limit).contains(value))
        };
        // RT-DETR's output can have the same shape, in another coordinate format.
        let description = [get_field("head"), get_field("description")].concat().to_lowercase();
        if description.replace('-', "").contains("rtdetr") {
            return Err(ModelError::UnsupportedTask("RT-DETR's predictor".into()));
        }
        let has_extra_channels = match get_field("task") {
            "" | "detect" => false,
            "pose" | "segment" => true,
            task => return Err(ModelError::UnsupportedTask(format!("the task {task:?}"))),
        };
        Ok(Self {
            class_names: parse_class_names(get_field("names")),
            has_extra_channels,
            is_end_to_end: get_field("end2end") == "True"
                || get_field("args").contains("'nms': True"),
            export_size: parse_max_integer("imgsz", Settings::MAX_SIZE).unwrap_or(640),
            stride: parse_max_integer("stride", 128).unwrap_or(32),
        })
    }

    /// Returns the index of the only class named `person`, or else of the only synonym.
    pub fn find_person_class(&self) -> Result<usize, ModelError> {
        if self.class_names.len() <= 1 {
            return Ok(0);
        }
        match (&self.find_classes(&["person"])[..], &self.find_classes(PERSON_SYNONYMS)[..]) {
            (&[class], _) | ([], &[class]) => Ok(class),
            _ => Err(ModelError::UnknownPersonClass(self.format_classes())),
        }
    }

    /// Returns the indices of the classes that have one of `names`, ignoring case.
    fn find_classes(&self, names: &[&str]) -> Vec<usize> {
        let mut classes = Vec::new();
        for (class, class_name) in self.class_names.iter().enumerate() {
            if names.iter().any(|name| class_name.trim().eq_ignore_ascii_case(name)) {
                classes.push(class);
            }
        }
        classes
    }

    fn format_classes(&self) -> String {
        let listed = self.class_names.iter().enumerate().take(MAX_LISTED_CLASSES);
        let mut entries =
            Vec::from_iter(listed.map(|(class, name)| format!("{class} is {name:?}")));
        if self.class_names.len() > MAX_LISTED_CLASSES {
            entries.push("…".into());
        }
        entries.join(", ")
    }
}

/// Parses the strings in a Python dict such as `{0: 'person', 1: "child's bike"}`, a Python list,
/// or the JSON form of either. Keys are skipped.
fn parse_class_names(literal: &str) -> Vec<String> {
    let (mut names, mut characters) = (Vec::new(), literal.chars());
    while let Some(quote) = characters.find(|c| matches!(c, '\'' | '"')) {
        let mut name = String::new();
        while let Some(c) = characters.next().filter(|&c| c != quote) {
            name.extend(if c == '\\' { characters.next() } else { Some(c) });
        }
        let is_key = characters.as_str().trim_start().starts_with(':');
        if !is_key {
            names.push(name);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_class_names_accepts_dicts_lists_and_json() {
        for literal in
            [r#"{0: 'a, b', 1: "it's"}"#, r"['a, b', 'it\'s']", r#"{"0": "a, b", "1": "it's"}"#]
        {
            assert_eq!(parse_class_names(literal), ["a, b", "it's"], "{literal}");
        }
    }

    #[test]
    fn find_person_class_requires_unique_name() {
        let find_class = |names| {
            let defaults = Metadata::read(&ModelMetadata::default()).unwrap();
            Metadata { class_names: parse_class_names(names), ..defaults }.find_person_class().ok()
        };
        assert_eq!(find_class("[]"), Some(0));
        assert_eq!(find_class("['item']"), Some(0));
        assert_eq!(find_class("['people', 'Person']"), Some(1));
        assert_eq!(find_class("['car', 'pedestrian']"), Some(1));
        assert_eq!(find_class("['pedestrian', 'people']"), None);
        assert_eq!(find_class("['cat', 'dog']"), None);
    }
}
