//! The model that a run starts from, and the settings and initial weights that follow from it.

use std::fmt;
use std::path::{Path, PathBuf};

use sfmvit_core::LabelMap;
use sfmvit_models::hub::{DINOV2_SMALL, Download, Hub, RESNET_50};
use sfmvit_models::import::{authors, image};
use sfmvit_models::views::Views;
use sfmvit_models::{
    BackboneKind, DetectionConfig, HeadConfig, Model, ModelConfig, NetworkConfig, PooledConfig,
    PooledFeatures, PooledNorm, Preset, Weights,
};
use sfmvit_video::Scaling;

use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};
use crate::run_directory::RunDirectory;
use crate::settings::{DataSettings, FrozenBatchNorm, Settings, WeightSource};

/// The model that a run starts from.
#[derive(Clone, Debug)]
pub enum BaseModel {
    /// An architecture, initialised as [`Settings::initial_weights`] specifies.
    Preset(Preset),
    /// A trained model to fine-tune: any path or name that [`Model::open`] takes.
    Pretrained(PathBuf),
}

impl BaseModel {
    /// The preset with this name, or else the pretrained model.
    pub fn from_name(name: impl AsRef<Path>) -> Self {
        let name = name.as_ref();
        let preset = name.to_str().and_then(Preset::from_name);
        preset.map_or_else(|| Self::Pretrained(name.into()), Self::Preset)
    }
}

impl From<Preset> for BaseModel {
    fn from(preset: Preset) -> Self {
        Self::Preset(preset)
    }
}

impl fmt::Display for BaseModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Preset(preset) => preset.fmt(f),
            Self::Pretrained(path) => path.display().fmt(f),
        }
    }
}

/// An opened [`BaseModel`].
pub(crate) struct OpenBaseModel {
    name: String,
    config: ModelConfig,
    pretrained: Option<Model>,
    /// The settings of the run that `pretrained` comes from.
    run_settings: Option<Settings>,
}

impl OpenBaseModel {
    pub fn open(base_model: &BaseModel, on_event: EventCallback) -> Result<Self> {
        let name = base_model.to_string();
        let path = match base_model {
            BaseModel::Preset(preset) => {
                let config = preset.to_config();
                return Ok(Self { name, config, pretrained: None, run_settings: None });
            }
            BaseModel::Pretrained(path) => path,
        };
        let mut on_download = |file: Download, bytes| on_event(Event::Download(file, bytes));
        let model = Hub::default().open(path, &mut on_download)?;
        let run_settings = RunDirectory::read_settings_of_model(path)?;
        Ok(Self { name, config: model.config().clone(), pretrained: Some(model), run_settings })
    }

    /// Returns the configuration with `labels` and a head for the dataset's task.
    fn adapt_config(&self, labels: &LabelMap, is_detection: bool) -> ModelConfig {
        let mut config = ModelConfig { labels: labels.clone(), ..self.config.clone() };
        let has_new_labels = !self.is_trained_on(labels);
        match (&mut config.head, is_detection) {
            (HeadConfig::Detection(head), true) if has_new_labels => head.softmax_action_count = 0,
            (HeadConfig::Roi(head), true) if has_new_labels => head.softmax = false,
            (HeadConfig::Detection(_) | HeadConfig::Roi(_), false) => {
                config.head = HeadConfig::Classification(PooledConfig {
                    features: PooledFeatures::Both,
                    norm: PooledNorm::Batch,
                    crop_size: None,
                    views: Views { clip_count: 3, crop_count: 1 },
                })
            }
            (HeadConfig::Classification(_), true) => {
                let [_, height, width] = self.config.get_clip_shape().map(|side| side as u32);
                config.sampling.scaling = Scaling::Stretch { width, height };
                let vit = config.backbones.get_network(BackboneKind::Vit).cloned();
                if let Some(NetworkConfig::Vit(mut vit)) = vit {
                    vit.first_token_pooling = false;
                    config.backbones.set_network(vit);
                }
                config.head = HeadConfig::Detection(DetectionConfig {
                    reduced_channels: 256,
                    hidden_channels: 128,
                    softmax_action_count: 0,
                    bank_seconds: 0.0,
                });
            }
            _ => {}
        }
        config
    }

    /// Returns the settings of the run that the model comes from if it had the same task, and else
    /// the default recipe.
    pub fn create_default_settings(
        &self,
        labels: &LabelMap,
        is_detection: bool,
        on_event: EventCallback,
    ) -> Result<Settings> {
        let config = self.adapt_config(labels, is_detection);
        let mut defaults = Settings::from_model(config, self.pretrained.is_some())?;
        defaults.base_model = self.name.clone();
        let Some(run) = &self.run_settings else { return Ok(defaults) };
        if run.model.head.get_task_name() != defaults.model.head.get_task_name() {
            let message =
                format!("{} is for another task, so the default recipe applies", self.name);
            on_event(Event::Message(&message));
            return Ok(defaults);
        }
        on_event(Event::Message(&format!("Using the recipe of {}", self.name)));

        let Settings { format, base_model, initial_weights, model, data, .. } = defaults;
        let mut settings =
            Settings { format, base_model, initial_weights, model, data, ..run.clone() };
        // Format 1 flipped every dataset by default, and had no precise batch norm.
        settings.precise_batch_norm |= run.format == 1;
        if self.is_trained_on(labels) {
            // The same actions imply the same dataset, but a frame rate is never assumed.
            settings.data =
                DataSettings { fps: None, skip_unreadable: false, shot_count: None, ..run.data };
        } else if run.format == 1 {
            settings.augmentation.horizontal_flip = defaults.augmentation.horizontal_flip;
        }
        Ok(settings)
    }

    /// Returns the batch norms that start with trained statistics under `settings`.
    pub fn find_pretrained_batch_norms(&self, settings: &Settings) -> FrozenBatchNorm {
        let is_fully_pretrained =
            self.is_trained_on(&settings.model.labels) && self.can_reuse_head(&settings.model);
        match settings.initial_weights.slowfast {
            Some(WeightSource::BaseModel) if self.pretrained.is_none() => FrozenBatchNorm::None,
            Some(WeightSource::BaseModel) if is_fully_pretrained => FrozenBatchNorm::All,
            Some(WeightSource::Random) => FrozenBatchNorm::None,
            Some(WeightSource::Image) => FrozenBatchNorm::Slow,
            _ => FrozenBatchNorm::SlowFast,
        }
    }

    /// Whether the model has a trained classifier layer for `labels`.
    fn is_trained_on(&self, labels: &LabelMap) -> bool {
        self.pretrained.is_some()
            && normalize_labels(&self.config.labels) == normalize_labels(labels)
    }

    /// Whether a model with `config` can start with the trained head.
    fn can_reuse_head(&self, config: &ModelConfig) -> bool {
        self.config.head.get_task_name() == config.head.get_task_name()
            && self.config.backbones.list_kinds() == config.backbones.list_kinds()
    }

    /// Returns the model with its weights before the first step.
    pub fn initialize_model(&self, settings: &Settings, on_event: EventCallback) -> Result<Model> {
        let config = &settings.model;
        let random_weights = Model::random(config.clone(), settings.seed)?.weights().clone();
        let mut weights = random_weights.clone();
        if let Some(pretrained) = &self.pretrained {
            let reuses_head = self.can_reuse_head(config);
            let reuses_classifier = self.is_trained_on(&config.labels);
            let is_reused = |name: &str| match name.strip_prefix("head.") {
                Some(layer) => reuses_head && (reuses_classifier || !layer.contains("classifier.")),
                None => config
                    .backbones
                    .list_kinds()
                    .iter()
                    .any(|kind| name.starts_with(kind.tensor_prefix())),
            };
            weights = weights.merge(pretrained.weights().clone().filter(is_reused));
        }

        let mut download_weights = |file| {
            let mut on_download = |file: Download, bytes| on_event(Event::Download(file, bytes));
            Ok::<_, Error>(Weights::open(Hub::default().fetch(file, &mut on_download)?)?)
        };
        for (kind, source) in [
            (BackboneKind::SlowFast, &settings.initial_weights.slowfast),
            (BackboneKind::Vit, &settings.initial_weights.vit),
        ] {
            if !settings.backbones.contains(&kind) {
                continue;
            }
            let Some(source) = source else {
                return Err(Error::MissingInitialWeights { model: self.name.clone() });
            };
            let is_vit = kind == BackboneKind::Vit;
            let backbone_weights = match source {
                WeightSource::BaseModel => continue,
                WeightSource::Random => {
                    random_weights.clone().filter(|name| name.starts_with(kind.tensor_prefix()))
                }
                WeightSource::Image if is_vit => {
                    image::inflate_dinov2(download_weights(DINOV2_SMALL)?, config)?
                }
                WeightSource::Image => image::inflate_resnet(download_weights(RESNET_50)?, config)?,
                WeightSource::File(path) if is_vit => {
                    authors::translate_vit(Weights::open(path)?, config)?
                }
                WeightSource::File(path) => {
                    authors::translate_slowfast(Weights::open(path)?, config)?
                }
            };
            weights = weights.merge(backbone_weights);
        }
        Ok(Model::new(config.clone(), weights)?)
    }
}

/// Returns each label's id and its name, in lower case and without punctuation.
fn normalize_labels(labels: &LabelMap) -> Vec<(u32, String)> {
    let normalize_name =
        |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    labels.iter().map(|label| (label.id, normalize_name(&label.name))).collect()
}
