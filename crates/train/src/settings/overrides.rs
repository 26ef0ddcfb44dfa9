//! Converting settings to and from TOML, and applying TOML overrides.

use std::path::Path;

use toml::{Table, Value};

use super::migration::migrate_settings;
use super::schema::{FORMAT, Settings};
use super::table::{get_value, merge_tables};
use crate::error::{Error, Result};
use crate::transform::Augmentation;

/// Reads complete or partial settings of any supported format.
pub(crate) fn read_settings_table(path: &Path) -> Result<Table> {
    let mut table: Table = sfmvit_annotations::read_text(path)?
        .parse()
        .map_err(|cause| Error::from_invalid_data(path, format!("{cause}").trim_end()))?;
    if let Some(format) = table.get("format")
        && !matches!(format, Value::Integer(1..=FORMAT))
    {
        let reason = format!(
            "its `format` must be in 1..={FORMAT}, got {format}; the file is damaged or needs a newer sfmvit"
        );
        return Err(Error::from_invalid_data(path, reason));
    }
    migrate_settings(&mut table);
    Ok(table)
}

impl Settings {
    /// Returns the content of `settings.toml`.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|cause| Error::InvalidSettings(cause.to_string()))
    }

    pub(crate) fn to_table(&self) -> Result<Table> {
        Table::try_from(self).map_err(|cause| Error::InvalidSettings(cause.to_string()))
    }

    pub(crate) fn from_table(table: Table) -> Result<Self> {
        let to_error = |cause: toml::de::Error| {
            Error::InvalidSettings(cause.to_string().trim_end().replace('\n', " "))
        };
        // An error in a flattened field does not name its key, so those are checked first.
        table.clone().try_into::<Augmentation>().map_err(to_error)?;
        table.try_into().map_err(to_error)
    }

    /// Returns these settings with `overrides`, validated.
    ///
    /// A copy of a run's `settings.toml`, which has `format`, applies to any model and dataset, so
    /// the keys that are specific to its run are ignored.
    pub(crate) fn apply_overrides(&self, overrides: &Table) -> Result<Self> {
        let (mut table, mut overrides) = (self.to_table()?, overrides.clone());
        check_top_level_keys(&table, &overrides)?;
        if overrides.remove("format").is_some() {
            if overrides.remove("from").as_ref() != table.get("from") {
                overrides.remove("start");
            }
            overrides.get_mut("model").and_then(|model| model.as_table_mut()?.remove("labels"));
            merge_tables(&mut table, overrides);
            return Self::from_merged_table(table, true);
        }

        check_overridable_keys(&table, &overrides)?;
        merge_tables(&mut table, overrides.clone());
        let settings = Self::from_merged_table(table, overrides.contains_key("frozen"))?;
        settings.validate_overrides(&overrides)?;
        Ok(settings)
    }

    fn from_merged_table(table: Table, is_frozen_explicit: bool) -> Result<Self> {
        let mut settings = Self::from_table(table)?;
        settings.model.backbones = settings.model.backbones.retain_kinds(&settings.backbones);
        if !is_frozen_explicit {
            settings.frozen_backbones.retain(|kind| settings.backbones.contains(kind));
        }
        settings.validate()?;
        Ok(settings)
    }
}

/// Rejects an unknown key. Serde does too, but lists no valid keys for a struct that flattens a field.
fn check_top_level_keys(table: &Table, overrides: &Table) -> Result<()> {
    let mut valid_keys = Vec::from_iter(table.keys().map(String::as_str));
    valid_keys.extend(Some("cache_folder").filter(|&key| !table.contains_key(key)));
    match overrides.keys().find(|key| !valid_keys.contains(&key.as_str())) {
        Some(key) => Err(Error::InvalidSettings(format!(
            "unknown field `{key}`, expected one of `{}`",
            valid_keys.join("`, `")
        ))),
        None => Ok(()),
    }
}

/// Rejects an override of a derived value, or of a head or backbone that the model does not have.
fn check_overridable_keys(table: &Table, overrides: &Table) -> Result<()> {
    for (key, source) in [("from", "the base model"), ("model.labels", "the dataset")] {
        if get_value(overrides, key).is_some_and(|value| Some(value) != get_value(table, key)) {
            let reason = format!("`{key}` cannot be set: it comes from {source}");
            return Err(Error::InvalidSettings(reason));
        }
    }
    for section in ["model.head", "model.backbones"] {
        let get_section = |table| get_value(table, section).and_then(Value::as_table);
        for (name, value) in get_section(overrides).into_iter().flatten() {
            let is_absent = get_section(table).is_some_and(|known| !known.contains_key(name));
            let is_complete_backbone =
                section == "model.backbones" && value.get("normalization").is_some();
            if is_absent && !is_complete_backbone {
                let reason = format!("`{section}.{name}` is not part of this model");
                return Err(Error::InvalidSettings(reason));
            }
        }
    }
    Ok(())
}

#[test]
fn apply_overrides_parses_weight_sources_and_names_invalid_keys() {
    use super::schema::WeightSource;

    let defaults =
        Settings::from_model(sfmvit_models::Preset::SfmvitTiny.to_config(), false).unwrap();
    let apply = |text: &str| defaults.apply_overrides(&text.parse().unwrap());
    let settings =
        apply("box_jitter = 0\nstart = { vit = 'vit.pth', slowfast = 'image' }").unwrap();
    assert_eq!(settings.initial_weights.vit, Some(WeightSource::File("vit.pth".into())));
    assert_eq!(settings.initial_weights.slowfast, Some(WeightSource::Image));
    let text = settings.to_toml().unwrap();
    assert!(text.contains("accumulate = 1\nflip = false\nbox_jitter = 0.0\n"), "{text}");
    assert!(text.contains("[start]\nslowfast = \"image\"\nvit = \"vit.pth\"\n"), "{text}");
    assert_eq!(Settings::from_table(text.parse().unwrap()).unwrap(), settings);

    for (text, expected) in [
        ("flip = 'no'", "`flip`"),
        ("epocs = 1", "`epochs`"),
        ("start.vit = 3", "`start.vit`"),
        ("batch = 0", "`micro_batch_size` (key `batch`) must be in 1..=4096, got 0"),
    ] {
        let message = apply(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
