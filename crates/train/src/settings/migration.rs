//! Migrating the `settings.toml` of an earlier format, with its meaning preserved.

use toml::{Table, Value};

use super::schema::DEFAULT_CACHE_GIGABYTES;

/// `format` keeps its stored value.
pub(super) fn migrate_settings(table: &mut Table) {
    if table.get("format") != Some(&Value::Integer(1)) {
        return;
    }
    table.entry("precise_batch_norm").or_insert(false.into());
    table.entry("cache_gigabytes").or_insert(DEFAULT_CACHE_GIGABYTES.into());
    if let Some(value) = table.get_mut("keep_statistics")
        && value.as_str() == Some("all")
    {
        *value = "slowfast".into();
    }
    // Format 1 could list an absent backbone as frozen.
    if let Some(Value::Array(backbones)) = table.get("backbones").cloned()
        && let Some(Value::Array(frozen)) = table.get_mut("frozen")
    {
        frozen.retain(|kind| backbones.contains(kind));
    }
}

#[test]
fn migrate_settings_preserves_the_meaning_of_format_1() {
    let text = "format = 1\nkeep_statistics = 'all'\nbackbones = ['slowfast']\nfrozen = ['vit']";
    let mut table: Table = text.parse().unwrap();
    migrate_settings(&mut table);
    assert_eq!(table["keep_statistics"].as_str(), Some("slowfast"));
    assert_eq!(
        (table["frozen"].as_array().unwrap().len(), table["precise_batch_norm"].as_bool()),
        (0, Some(false))
    );
}
