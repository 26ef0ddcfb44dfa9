//! Rejecting settings that are out of range or inapplicable.

use std::fmt::Debug;
use std::hint::black_box;

use sfmvit_models::{BackboneKind, Model};
use toml::Table;

use super::schema::{DataSettings, FrozenBatchNorm, Protocol, Settings, WeightSource};
use super::table::{get_value, list_keys};
use crate::error::{Error, Result};

/// A weight, its gradient and two moments, in f32.
const TRAINING_BYTES_PER_PARAMETER: usize = 16;
/// The limit on systems that overcommit memory: about ten times the largest preset.
const MAX_PARAMETER_COUNT: usize = 10_000_000_000;

/// The fields in these errors whose TOML key differs from their name.
const KEYS_BY_FIELD: [(&str, &str); 9] = [
    ("micro_batch_size", "batch"),
    ("accumulation_steps", "accumulate"),
    ("augmentation.box_jitter", "box_jitter"),
    ("frozen_backbones", "frozen"),
    ("data.split_number", "data.split"),
    ("optimizer.max_grad_norm", "optimizer.clip"),
    ("schedule.learning_rate", "schedule.rate"),
    ("schedule.warmup_start_factor", "schedule.warmup_from"),
    ("schedule.milestones", "schedule.drops"),
];

/// Returns an error that names `field`, what is `expected` and `value`, unless `is_valid(value)`.
fn check_field<T: Copy + Debug>(
    field: &str,
    value: T,
    expected: &str,
    is_valid: impl FnOnce(T) -> bool,
) -> Result<()> {
    if is_valid(value) {
        return Ok(());
    }
    let key = KEYS_BY_FIELD.iter().find(|(name, _)| *name == field);
    let key = key.map(|(_, key)| format!(" (key `{key}`)")).unwrap_or_default();
    Err(Error::InvalidSettings(format!("`{field}`{key} must be {expected}, got {value:?}")))
}

fn check_count(field: &str, count: usize, max_count: usize) -> Result<()> {
    check_field(field, count, &format!("in 1..={max_count}"), |_| (1..=max_count).contains(&count))
}

/// Checks that `value` is at least 0 and below `limit`.
fn check_fraction(field: &str, value: f64, limit: f64) -> Result<()> {
    let expected = format!("at least 0 and below {limit}");
    check_field(field, value, &expected, |_| (0.0..limit).contains(&value))
}

fn check_non_negative(field: &str, value: f64) -> Result<()> {
    check_field(field, value, "at least 0", |_| value >= 0.0)
}

fn check_finite_non_negative(field: &str, value: f64) -> Result<()> {
    check_field(field, value, "finite and at least 0", |_| value.is_finite() && value >= 0.0)
}

fn check_positive(field: &str, value: f64) -> Result<()> {
    check_field(field, value, "finite and above 0", |_| value.is_finite() && value > 0.0)
}

impl DataSettings {
    pub(crate) fn validate(&self) -> Result<()> {
        check_field("data.time_offset", self.time_offset, "finite", f64::is_finite)?;
        self.fps.map_or(Ok(()), |fps| check_positive("data.fps", fps))?;
        check_field("data.shots", self.shot_count.unwrap_or(1), "at least 1", |count| count > 0)?;
        check_count("data.split_number", self.split_number.into(), 3)
    }

    /// `has_keyframes` is true for a dataset with boxes on sparse keyframes.
    pub(crate) fn validate_for_task(&self, has_keyframes: bool) -> Result<()> {
        if has_keyframes {
            return self.validate_single_split();
        }
        let expected = "`keyframes` for a dataset without boxes on sparse keyframes";
        check_field("data.protocol", self.protocol, expected, |protocol| {
            protocol == Protocol::Keyframes
        })?;
        let expected = "0 for a dataset without boxes on sparse keyframes";
        check_field("data.time_offset", self.time_offset, expected, |offset| offset == 0.0)
    }

    pub(crate) fn validate_single_split(&self) -> Result<()> {
        let expected = "1 for a dataset without numbered splits";
        check_field("data.split_number", self.split_number, expected, |number| number == 1)
    }

    pub(crate) fn validate_for_custom_dataset(&self) -> Result<()> {
        let expected = "the default, since it applies only to a dataset directory";
        check_field("data", self, expected, |data| *data == Self::default())
    }
}

impl FrozenBatchNorm {
    fn needs_slowfast(self) -> bool {
        matches!(self, Self::Slow | Self::SlowFast)
    }
}

impl Settings {
    pub(crate) fn validate(&self) -> Result<()> {
        let Self { optimizer, schedule, .. } = self;
        check_count("epochs", self.epochs, 1_000_000)?;
        check_count("micro_batch_size", self.micro_batch_size, 4096)?;
        check_count("accumulation_steps", self.accumulation_steps, 4096)?;
        check_fraction("augmentation.box_jitter", self.augmentation.box_jitter, 0.5)?;
        check_fraction("dropout", self.dropout, 1.0)?;
        check_non_negative("checkpoint_seconds", self.checkpoint_seconds)?;
        check_non_negative("cache_gigabytes", self.cache_gigabytes)?;
        check_fraction("optimizer.momentum", optimizer.momentum, 1.0)?;
        check_finite_non_negative("optimizer.weight_decay", optimizer.weight_decay)?;
        check_non_negative("optimizer.max_grad_norm", optimizer.max_grad_norm)?;
        check_positive("schedule.learning_rate", schedule.learning_rate)?;
        let factor = schedule.warmup_start_factor;
        check_field("schedule.warmup_start_factor", factor, "in 0..=1", |_| {
            (0.0..=1.0).contains(&factor)
        })?;
        check_finite_non_negative("schedule.warmup_epochs", schedule.warmup_epochs)?;
        for &milestone in &schedule.milestones {
            check_finite_non_negative("schedule.milestones", milestone)?;
        }
        self.validate_backbones()?;
        if self.model.has_bank() && self.data.protocol == Protocol::Published {
            return Err(Error::InvalidSettings(
                "`model.head.detection.bank_seconds` must be 0, since the published protocol has no feature bank".into(),
            ));
        }
        self.data.validate()?;
        Ok(self.model.validate()?)
    }

    /// Checks that `backbones` and `frozen_backbones` list only backbones of `model`.
    pub(crate) fn validate_backbones(&self) -> Result<()> {
        check_field("backbones", &self.backbones, "non-empty", |kinds| !kinds.is_empty())?;
        let list_names =
            |kinds: &[BackboneKind]| Vec::from_iter(kinds.iter().map(|kind| kind.name()));
        let available = list_names(&self.model.backbones.list_kinds());
        let expected = format!("a subset of the model's backbones, {available:?}");
        for (field, kinds) in
            [("backbones", &self.backbones), ("frozen_backbones", &self.frozen_backbones)]
        {
            check_field(field, &list_names(kinds), &expected, |names| {
                names.iter().all(|name| available.contains(name))
            })?;
        }
        Ok(())
    }

    /// Rejects typed settings for a backbone that `model` does not have.
    pub(crate) fn validate_backbone_options(&self) -> Result<()> {
        let is_pretrained = |source: &Option<WeightSource>| {
            matches!(source, Some(WeightSource::Image | WeightSource::File(_)))
        };
        for (field, is_set, kind) in [
            ("initial_weights.vit", is_pretrained(&self.initial_weights.vit), BackboneKind::Vit),
            (
                "initial_weights.slowfast",
                is_pretrained(&self.initial_weights.slowfast),
                BackboneKind::SlowFast,
            ),
            ("freeze_batch_norm", self.freeze_batch_norm.needs_slowfast(), BackboneKind::SlowFast),
        ] {
            if is_set && !self.model.backbones.list_kinds().contains(&kind) {
                return Err(Error::InvalidSettings(format!(
                    "`{field}` needs the {} backbone",
                    kind.name()
                )));
            }
        }
        Ok(())
    }

    /// Rejects each key of `overrides` that has no effect on these settings.
    pub(crate) fn validate_overrides(&self, overrides: &Table) -> Result<()> {
        let has_slowfast = self.backbones.contains(&BackboneKind::SlowFast);
        let has_vit = self.backbones.contains(&BackboneKind::Vit);
        let is_jitter_applicable =
            self.model.head.is_detection() || self.augmentation.box_jitter == 0.0;
        for (key, is_applicable, requirement) in [
            ("start.slowfast", has_slowfast, "needs the slowfast backbone"),
            ("start.vit", has_vit, "needs the vit backbone"),
            (
                "keep_statistics",
                has_slowfast || !self.freeze_batch_norm.needs_slowfast(),
                "needs the slowfast backbone",
            ),
            ("box_jitter", is_jitter_applicable, "applies only to a detector"),
        ] {
            if !is_applicable && get_value(overrides, key).is_some() {
                return Err(Error::InvalidSettings(format!("`{key}` {requirement}")));
            }
        }
        Ok(())
    }

    /// Rejects a model that the host cannot allocate, which would abort the process.
    pub(crate) fn validate_memory(&self, overrides: &Table, trains_on_host: bool) -> Result<()> {
        let weights = Model::random(self.model.clone(), 0)?.weights().clone();
        let is_frozen = |name: &str| {
            self.frozen_backbones.iter().any(|kind| name.starts_with(kind.tensor_prefix()))
        };
        let parameter_count = weights.count_parameters();
        let trainable_count = if trains_on_host {
            weights.filter(|name| !is_frozen(name)).count_parameters()
        } else {
            0
        };
        let byte_count = trainable_count.saturating_mul(TRAINING_BYTES_PER_PARAMETER);
        let mut probe = Vec::<u8>::new();
        if parameter_count <= MAX_PARAMETER_COUNT
            && black_box(&mut probe).try_reserve_exact(byte_count).is_ok()
        {
            return Ok(());
        }
        let mut keys = list_keys(overrides);
        keys.retain(|key| key.starts_with("model."));
        keys.push("frozen".into());
        Err(Error::InvalidSettings(format!(
            "the model has {:.1} billion parameters, too many for this machine's memory; change `{}`",
            parameter_count as f64 / 1e9,
            keys.join("` or `")
        )))
    }
}
