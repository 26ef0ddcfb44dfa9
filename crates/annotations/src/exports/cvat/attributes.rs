//! The actions that CVAT's attributes denote.

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use super::xml::{find_child, find_text, get_text, iter_children};
use crate::action_names::normalize_name;

/// Attributes that describe a box's visibility.
const IGNORED_NAMES: [&str; 5] = ["occlusion", "occluded", "truncated", "truncation", "difficult"];
/// Values that denote no action. CVAT's `__undefined__` is normalised to `undefined`.
const NEGATIVE_VALUES: [&str; 8] = ["", "false", "no", "none", "undefined", "unknown", "n/a", "-"];
/// Values that denote the action that the attribute is named after.
const POSITIVE_VALUES: [&str; 2] = ["true", "yes"];
/// Values that are meaningful only with the attribute's name.
const GENERIC_VALUES: [&str; 16] = [
    "other", "part", "partial", "full", "low", "medium", "high", "left", "right", "up", "down",
    "on", "off", "slow", "fast", "normal",
];

/// The attribute definitions of an export.
#[derive(Default)]
pub struct AttributeDefinitions<'a> {
    /// Whether each defined attribute is a checkbox, a select or a radio.
    is_choice_by_name: HashMap<&'a str, bool>,
    /// The attributes that have each normalised value.
    names_by_value: HashMap<String, HashSet<&'a str>>,
}

impl<'a> AttributeDefinitions<'a> {
    /// Reads the labels of `owner`, which is a task, a job or a project.
    pub fn new(owner: Node<'a, 'a>) -> Self {
        let mut definitions = Self::default();
        let labels = find_child(owner, "labels").into_iter().flat_map(|node| node.children());
        let lists = labels.filter_map(|label| find_child(label, "attributes"));
        let attributes = lists.flat_map(|list| iter_children(list, "attribute"));
        for (input_type, name, values) in attributes.filter_map(parse_definition) {
            let is_choice = ["checkbox", "select", "radio"].contains(&input_type);
            *definitions.is_choice_by_name.entry(name).or_default() |= is_choice;
            for value in values.into_iter().filter(|_| is_choice) {
                definitions.names_by_value.entry(normalize_name(value)).or_default().insert(name);
            }
        }
        definitions
    }

    /// Whether the attribute `name` denotes actions. An undefined one does if `value` is Boolean.
    pub fn is_action_attribute(&self, name: &str, value: &str) -> bool {
        let is_boolean = || ["true", "false"].iter().any(|text| value.eq_ignore_ascii_case(text));
        !IGNORED_NAMES.iter().any(|ignored| name.eq_ignore_ascii_case(ignored))
            && self.is_choice_by_name.get(name).copied().unwrap_or_else(is_boolean)
    }

    /// Returns the action that an action attribute's `value` denotes, if any.
    pub fn to_action_name(&self, name: &str, value: &str) -> Option<String> {
        let key = normalize_name(value);
        if NEGATIVE_VALUES.contains(&key.as_str()) {
            return None;
        } else if POSITIVE_VALUES.contains(&key.as_str()) {
            return Some(name.into());
        }
        let needs_name = GENERIC_VALUES.contains(&key.as_str())
            || !key.contains(char::is_alphabetic)
            || self.names_by_value.get(&key).is_some_and(|names| names.len() > 1);
        Some(if needs_name { format!("{name} {value}") } else { value.into() })
    }
}

/// Returns an attribute's input type, name and values.
fn parse_definition<'a>(node: Node<'a, 'a>) -> Option<(&'a str, &'a str, Vec<&'a str>)> {
    if let Some(name) = find_text(node, "name") {
        let values = find_text(node, "values").unwrap_or_default().lines();
        return Some((find_text(node, "input_type")?, name, values.collect()));
    }
    // Early versions of CVAT write `~select=action:standing,walking`.
    let (input_type, rest) = get_text(node).trim_start_matches(['~', '@']).split_once('=')?;
    let (name, values) = rest.split_once(':')?;
    Some((input_type, name.trim(), values.split(',').collect()))
}
