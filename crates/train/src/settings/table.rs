//! Operations on nested TOML tables.

use toml::{Table, Value};

/// Returns the value of a dotted key.
pub(crate) fn get_value<'a>(table: &'a Table, key: &str) -> Option<&'a Value> {
    match key.split_once('.') {
        Some((first, rest)) => get_value(table.get(first)?.as_table()?, rest),
        None => table.get(key),
    }
}

/// Lists the dotted key of every value that is not a table.
pub(super) fn list_keys(table: &Table) -> Vec<String> {
    let mut keys = Vec::new();
    for (key, value) in table {
        match value.as_table() {
            Some(inner) => keys.extend(list_keys(inner).iter().map(|rest| format!("{key}.{rest}"))),
            None => keys.push(key.clone()),
        }
    }
    keys
}

/// Merges tables recursively. Any other value of `overrides` replaces that of `base`.
pub(crate) fn merge_tables(base: &mut Table, overrides: Table) {
    for (key, value) in overrides {
        match (base.get_mut(&key), value) {
            // `scaling` is an enum, whose one key names the variant.
            (Some(Value::Table(base)), Value::Table(overrides)) if key != "scaling" => {
                merge_tables(base, overrides)
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
