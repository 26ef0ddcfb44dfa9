//! Named sets of hyperparameters, and the default settings of a model.

use sfmvit_models::{BackboneKind, HeadConfig, Model, ModelConfig};

use super::schema::{
    DEFAULT_CACHE_GIGABYTES, DataSettings, FORMAT, FrozenBatchNorm, InitialWeights, OptimizerKind,
    OptimizerSettings, Schedule, Settings, WeightSource,
};
use crate::error::Result;
use crate::transform::Augmentation;

/// A model with fewer parameters trains end to end, from random weights if it is a preset.
const SMALL_PARAMETER_COUNT: usize = 10_000_000;
/// A model with at least this many has no image weights, and trains with the paper's recipe.
const GIANT_PARAMETER_COUNT: usize = 300_000_000;

/// A named set of hyperparameters, for [`Settings::with_recipe`].
///
/// A recipe sets the epochs, the batch sizes, the horizontal flip, the dropout, the frozen backbones,
/// the optimiser and the schedule. All but `SfmvitPaper` use AdamW with cosine decay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recipe {
    /// Trains every weight at 3e-3, for 40 epochs. The default under 10 million parameters.
    EndToEnd,
    /// `EndToEnd` at 5e-4. The default for a ConViViT under 10 million parameters.
    ConvivitTiny,
    /// `EndToEnd` at 1e-4. The default for a larger ConViViT.
    Convivit,
    /// Freezes every backbone and trains the head at 1e-3, for 40 epochs. The default for other
    /// models with a linear head.
    LinearProbe,
    /// Freezes the ViT and trains the rest at 1e-4, for 12 epochs. The default for other models with
    /// the ACAR head.
    FineTune,
    /// The SFMViT paper's: a frozen ViT, SGD at 0.064 with step decay, and flips, for 12 epochs. The
    /// default for a model with the ACAR head and at least 300 million parameters.
    SfmvitPaper,
}

impl Recipe {
    fn select(model: &ModelConfig, parameter_count: usize) -> Self {
        let is_small = parameter_count < SMALL_PARAMETER_COUNT;
        if model.backbones.list_kinds().contains(&BackboneKind::ConViViT) {
            if is_small { Self::ConvivitTiny } else { Self::Convivit }
        } else if is_small {
            Self::EndToEnd
        } else if !matches!(model.head, HeadConfig::Detection(_)) {
            Self::LinearProbe
        } else if parameter_count < GIANT_PARAMETER_COUNT {
            Self::FineTune
        } else {
            Self::SfmvitPaper
        }
    }

    fn get_optimizer(self) -> OptimizerSettings {
        let (kind, weight_decay, max_grad_norm) = match self {
            Self::SfmvitPaper => (OptimizerKind::Sgd, 1e-7, 0.0),
            _ => (OptimizerKind::AdamW, 0.05, 1.0),
        };
        OptimizerSettings { kind, momentum: 0.9, weight_decay, max_grad_norm }
    }

    fn get_schedule(self) -> Schedule {
        let learning_rate = match self {
            Self::EndToEnd => 3e-3,
            Self::ConvivitTiny => 5e-4,
            Self::Convivit | Self::FineTune => 1e-4,
            Self::LinearProbe => 1e-3,
            Self::SfmvitPaper => 0.064,
        };
        let (warmup_start_factor, milestones, cosine) = match self {
            Self::SfmvitPaper => (0.125, vec![5.6, 5.8], false),
            _ => (0.1, Vec::new(), true),
        };
        Schedule { learning_rate, warmup_start_factor, warmup_epochs: 1.0, milestones, cosine }
    }

    fn create_settings(self, model: ModelConfig) -> Settings {
        let backbones = model.backbones.list_kinds();
        let (epochs, micro_batch_size, accumulation_steps, dropout, frozen_backbones) = match self {
            Self::EndToEnd | Self::ConvivitTiny | Self::Convivit => (40, 8, 1, 0.0, Vec::new()),
            Self::LinearProbe => (40, 32, 1, 0.5, backbones.clone()),
            Self::FineTune => (12, 2, 2, 0.2, vec![BackboneKind::Vit]),
            // The authors had three clips on each of four GPUs.
            Self::SfmvitPaper => (12, 3, 4, 0.2, vec![BackboneKind::Vit]),
        };
        let source = Some(WeightSource::BaseModel);
        Settings {
            format: FORMAT,
            base_model: String::new(),
            epochs,
            seed: 0,
            micro_batch_size,
            accumulation_steps,
            augmentation: Augmentation {
                horizontal_flip: self == Self::SfmvitPaper,
                box_jitter: 0.075,
            },
            dropout,
            backbones,
            frozen_backbones,
            freeze_batch_norm: FrozenBatchNorm::Pretrained,
            precise_batch_norm: true,
            cache: true,
            cache_directory: None,
            cache_gigabytes: DEFAULT_CACHE_GIGABYTES,
            checkpoint_seconds: 120.0,
            data: DataSettings::default(),
            optimizer: self.get_optimizer(),
            schedule: self.get_schedule(),
            initial_weights: InitialWeights { slowfast: source.clone(), vit: source },
            model,
        }
    }
}

impl Settings {
    /// Replaces the hyperparameters that a [`Recipe`] sets, and keeps the other settings.
    #[must_use]
    pub fn with_recipe(self, recipe: Recipe) -> Self {
        let mut defaults = recipe.create_settings(self.model.clone());
        defaults.frozen_backbones.retain(|kind| self.backbones.contains(kind));
        Self {
            epochs: defaults.epochs,
            micro_batch_size: defaults.micro_batch_size,
            accumulation_steps: defaults.accumulation_steps,
            augmentation: Augmentation {
                box_jitter: self.augmentation.box_jitter,
                ..defaults.augmentation
            },
            dropout: defaults.dropout,
            frozen_backbones: defaults.frozen_backbones,
            optimizer: defaults.optimizer,
            schedule: defaults.schedule,
            ..self
        }
    }

    /// The defaults for `model`. `is_pretrained` is false if the base model is a preset.
    pub(crate) fn from_model(model: ModelConfig, is_pretrained: bool) -> Result<Self> {
        if model.head.is_open_vocabulary() {
            let operation = "fine-tuned; `ProbeTrainer` trains a head on it";
            return Err(sfmvit_models::ArchitectureError::OpenVocabulary { operation }.into());
        }
        if model.head.embeds_crops() {
            return Err(sfmvit_models::ArchitectureError::TrainedProbe.into());
        }
        let parameter_count = Model::random(model.clone(), 0)?.weights().count_parameters();
        let recipe = Recipe::select(&model, parameter_count);
        let mut settings = recipe.create_settings(model);
        let needs_pretraining =
            matches!(recipe, Recipe::LinearProbe | Recipe::FineTune | Recipe::SfmvitPaper);
        if needs_pretraining && !is_pretrained {
            let source = (parameter_count < GIANT_PARAMETER_COUNT).then_some(WeightSource::Image);
            settings.initial_weights = InitialWeights { slowfast: source.clone(), vit: source };
        }
        Ok(settings)
    }
}

#[test]
fn from_model_gives_the_giant_preset_the_papers_schedule() {
    let settings =
        Settings::from_model(sfmvit_models::Preset::SfmvitGiant.to_config(), false).unwrap();
    for (epoch, expected) in
        [(0.0, 0.008), (0.5, 0.036), (1.0, 0.064), (5.59, 0.064), (5.7, 0.0064), (11.0, 0.000_64)]
    {
        let learning_rate = settings.schedule.get_learning_rate(epoch, settings.epochs);
        assert!((learning_rate - expected).abs() < 1e-12, "at {epoch}");
    }
    let batch_size = settings.micro_batch_size * settings.accumulation_steps;
    assert_eq!((settings.epochs, batch_size), (12, 12));
    assert!(settings.augmentation.horizontal_flip);
    assert_eq!(settings.clone().with_recipe(Recipe::SfmvitPaper), settings);
}
