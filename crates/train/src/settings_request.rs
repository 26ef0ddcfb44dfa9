//! Resolving a run's settings from the defaults, the caller's typed settings and TOML overrides.

use std::collections::BTreeSet;
use std::path::Path;

use sfmvit_core::LabelMap;
use sfmvit_models::HeadConfig;
use sfmvit_models::import::authors;
use toml::Table;

use crate::base_model::{BaseModel, OpenBaseModel};
use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};
use crate::settings::{DataSettings, FORMAT, FrozenBatchNorm, Protocol, Settings, get_value};

/// The properties of a dataset that the settings depend on.
pub(crate) struct DatasetInfo {
    pub labels: LabelMap,
    pub is_detection: bool,
    /// Whether it is a user's `Dataset`, as opposed to a directory.
    pub is_custom: bool,
}

impl DatasetInfo {
    pub fn create_default_settings(
        &self,
        base_model: &OpenBaseModel,
        on_event: EventCallback,
    ) -> Result<Settings> {
        let mut settings =
            base_model.create_default_settings(&self.labels, self.is_detection, on_event)?;
        if self.is_custom {
            // Those of the base model's run describe a directory.
            settings.data = DataSettings::default();
        }
        Ok(settings)
    }
}

/// The settings that the caller requested.
#[derive(Clone, Debug, Default)]
pub(crate) struct SettingsRequest {
    /// Typed settings, which replace the defaults.
    pub settings: Option<Settings>,
    /// TOML overrides, which apply last.
    pub overrides: Table,
}

impl SettingsRequest {
    /// Returns `data.split_number`, which is needed to open the dataset before the other settings.
    pub fn get_split_number(&self, saved: Option<&Settings>) -> u8 {
        let value = get_value(&self.overrides, "data.split");
        let overridden = value.and_then(|value| value.as_integer()?.try_into().ok());
        let settings = self.settings.as_ref().or(saved);
        overridden.or(settings.map(|settings| settings.data.split_number)).unwrap_or(1)
    }

    /// Returns the typed settings, if any, with the values that the run determines.
    fn complete_typed_settings(
        &self,
        base_model: &BaseModel,
        dataset: &DatasetInfo,
        format: i64,
    ) -> Result<Option<Settings>> {
        let Some(mut settings) = self.settings.clone() else { return Ok(None) };
        settings.validate_backbones()?;
        settings.validate_backbone_options()?;
        if settings.model.head.is_detection() != dataset.is_detection {
            let task = settings.model.head.get_task_name();
            let reason =
                format!("`model.head` is for {task}, but the dataset is for the other task");
            return Err(Error::InvalidSettings(reason));
        }
        (settings.format, settings.base_model) = (format, base_model.to_string());
        settings.model.labels = dataset.labels.clone();
        self.set_protocol_head(&mut settings)?;
        Ok(Some(settings))
    }

    /// Gives a head with no softmax that of [`Protocol::Published`], if that is requested.
    fn set_protocol_head(&self, settings: &mut Settings) -> Result<()> {
        let protocol = settings.apply_overrides(&self.overrides)?.data.protocol;
        if let (HeadConfig::Detection(head), Protocol::Published) =
            (&mut settings.model.head, protocol)
            && head.softmax_action_count == 0
        {
            head.softmax_action_count =
                authors::SOFTMAX_ACTION_COUNT.min(settings.model.labels.len());
        }
        Ok(())
    }

    pub fn resolve_for_new_run(
        &self,
        base_model: &BaseModel,
        dataset: &DatasetInfo,
        on_event: EventCallback,
    ) -> Result<Settings> {
        let model = OpenBaseModel::open(base_model, on_event)?;
        let base_settings = match self.complete_typed_settings(base_model, dataset, FORMAT)? {
            Some(settings) => settings,
            None => {
                let mut defaults = dataset.create_default_settings(&model, on_event)?;
                self.set_protocol_head(&mut defaults)?;
                defaults
            }
        };
        let mut settings = base_settings.apply_overrides(&self.overrides)?;
        if let Some(name) = self.overrides.get("from")
            && name.as_str() != Some(&settings.base_model)
        {
            on_event(Event::Message(&format!(
                "These settings are those of a run from {name}; this run starts from {base_model}"
            )));
        }
        if settings.freeze_batch_norm == FrozenBatchNorm::Pretrained {
            settings.freeze_batch_norm = model.find_pretrained_batch_norms(&settings);
        }
        Ok(settings)
    }

    /// Returns `saved`, the settings of the run in `path`. It is an error if the request differs.
    pub fn resolve_for_resume(
        &self,
        saved: Settings,
        base_model: &BaseModel,
        dataset: &DatasetInfo,
        path: &Path,
    ) -> Result<Settings> {
        let typed = self.complete_typed_settings(base_model, dataset, saved.format)?;
        let mut requested = typed.as_ref().unwrap_or(&saved).apply_overrides(&self.overrides)?;
        requested.base_model = base_model.to_string();
        requested.model.labels = dataset.labels.clone();
        if requested.freeze_batch_norm == FrozenBatchNorm::Pretrained {
            requested.freeze_batch_norm = saved.freeze_batch_norm;
        }
        let (saved_table, requested_table) = (saved.to_table()?, requested.to_table()?);
        let keys = BTreeSet::from_iter(saved_table.keys().chain(requested_table.keys()));
        let mut changed_keys = Vec::from_iter(keys.into_iter().map(String::as_str));
        changed_keys.retain(|&key| saved_table.get(key) != requested_table.get(key));
        let reason = if !changed_keys.is_empty() {
            format!("its settings.toml has a different `{}`", changed_keys.join("`, `"))
        } else if saved.model.head.is_detection() != dataset.is_detection {
            "it is for another task".into()
        } else {
            return Ok(saved);
        };
        Err(Error::CannotResume { path: path.into(), reason })
    }
}
