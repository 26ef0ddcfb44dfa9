//! Error messages. A library error names the library's parameter, and a hint adds the flag for it.

use std::error::Error;
use std::iter;

use sfmvit::metrics::check::{Mismatch, MismatchKind};
use sfmvit::pruning::EvalError;
use sfmvit::{inference, models, overlay, train, video, yolo};

type Cause = dyn Error + 'static;

/// The message of `error` with its context, followed by the first hint that applies.
pub fn format_error(error: &anyhow::Error) -> String {
    match iter_causes(error).find_map(get_hint) {
        Some(hint) => format!("{error:#} ({hint})"),
        None => format!("{error:#}"),
    }
}

/// Every error in the chain of `error`, outermost first, including those in transparent variants.
pub fn iter_causes(error: &anyhow::Error) -> impl Iterator<Item = &Cause> {
    error.chain().flat_map(|cause| iter::successors(Some(cause), |&cause| get_nested_error(cause)))
}

/// The error in a transparent variant, which [`Error::source`] skips.
fn get_nested_error(cause: &Cause) -> Option<&Cause> {
    if let Some(error) = cause.downcast_ref() {
        return match error {
            sfmvit::Error::Model(nested) => Some(nested),
            sfmvit::Error::Video(nested) => Some(nested),
            sfmvit::Error::Drawing(nested) => Some(nested),
            sfmvit::Error::Training(nested) => Some(nested),
            sfmvit::Error::Yolo(nested) => Some(nested),
            _ => None,
        };
    }
    if let Some(error) = cause.downcast_ref() {
        return match error {
            train::Error::Model(nested) => Some(nested),
            train::Error::Video(nested) => Some(nested),
            train::Error::Inference(inference::Error::Model(nested)) => Some(nested),
            train::Error::Inference(inference::Error::Video(nested)) => Some(nested),
            _ => None,
        };
    }
    if let Some(yolo::Error::Video(nested)) = cause.downcast_ref() {
        return Some(nested);
    }
    if let Some(overlay::Error::Video(nested)) = cause.downcast_ref() {
        return Some(nested);
    }
    if let Some(EvalError::Mismatch(nested)) = cause.downcast_ref() {
        return Some(nested);
    }
    None
}

fn get_hint(cause: &Cause) -> Option<String> {
    let hint = (cause.downcast_ref().and_then(get_video_hint))
        .or_else(|| cause.downcast_ref().and_then(get_yolo_hint))
        .or_else(|| cause.downcast_ref().and_then(get_mismatch_hint))
        .or_else(|| cause.downcast_ref().and_then(get_train_hint))
        .or_else(|| cause.downcast_ref().and_then(get_model_hint));
    hint.map(String::from).or_else(|| cause.downcast_ref().and_then(get_device_hint))
}

fn get_video_hint(error: &video::Error) -> Option<&'static str> {
    match error {
        video::Error::UnknownFrameRate { .. } => Some("pass --fps"),
        _ => None,
    }
}

fn get_yolo_hint(error: &yolo::Error) -> Option<&'static str> {
    match error {
        yolo::Error::MissingVideo { .. } => Some("pass --skip-unreadable"),
        yolo::Error::KeyframeOutOfRange { .. } => Some("pass --fps or --time-offset"),
        yolo::Error::Model { cause: yolo::ModelError::UnknownPersonClass(_), .. } => {
            Some("pass --yolo-class")
        }
        _ => None,
    }
}

fn get_mismatch_hint(mismatch: &Mismatch) -> Option<&'static str> {
    match mismatch.kind {
        MismatchKind::ActionIds => Some("if the ids are correct, pass --trust-ids"),
        MismatchKind::FrameNumbers => Some("pass --detections-fps"),
        _ => None,
    }
}

fn get_train_hint(error: &train::Error) -> Option<&'static str> {
    use train::Error;
    Some(match error {
        Error::RunExists { .. } | Error::Interrupted | Error::RankDisconnected => "pass --resume",
        Error::DatasetNeedsProbe { .. } => "omit --model",
        Error::UnreadableVideos { .. } => "pass --skip-unreadable",
        Error::KeyframeOutOfRange { needs_ava_offset: true, .. } => "pass --time-offset 900",
        Error::KeyframeOutOfRange { .. } => "pass --fps or --time-offset",
        Error::LabelMismatch { .. } => "pass the label map as --labels",
        Error::MissingInitialWeights { .. } => "pass a --config file, or a checkpoint as --model",
        _ => return None,
    })
}

fn get_model_hint(error: &models::Error) -> Option<&'static str> {
    use models::{Error, import};
    match error {
        Error::ModelNotFound { .. } | Error::Import(import::Error::UnknownLayout { .. }) => {
            Some("see `sfmvit models`")
        }
        Error::UntrainedPreset { .. } => Some("a preset is for `sfmvit train` and `sfmvit bench`"),
        _ => None,
    }
}

fn get_device_hint(error: &sfmvit::Error) -> Option<String> {
    match error {
        sfmvit::Error::MissingBackend { feature, .. } => {
            Some(format!("pass --features {feature} to cargo"))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_frame_rate_error() -> video::Error {
        video::Error::UnknownFrameRate { path: "frames".into() }
    }

    #[track_caller]
    fn assert_hint(error: impl Into<anyhow::Error>, hint: &str) {
        let error = error.into();
        assert_eq!(format_error(&error), format!("{error:#} ({hint})"));
    }

    #[test]
    fn format_error_finds_nested_errors() {
        let errors: [anyhow::Error; _] = [
            create_frame_rate_error().into(),
            sfmvit::Error::Video(create_frame_rate_error()).into(),
            sfmvit::Error::Drawing(create_frame_rate_error().into()).into(),
            sfmvit::Error::Training(create_frame_rate_error().into()).into(),
            sfmvit::Error::Yolo(create_frame_rate_error().into()).into(),
            train::Error::Inference(create_frame_rate_error().into()).into(),
        ];
        for error in errors {
            assert_hint(error.context("inner").context("outer"), "pass --fps");
        }
    }

    #[test]
    fn format_error_names_flags_for_yolo_errors() {
        let missing = yolo::Error::MissingVideo { root: "data".into(), video_id: "a".into() };
        assert_hint(missing, "pass --skip-unreadable");
        let late = yolo::Error::KeyframeOutOfRange { path: "a".into(), duration: 1., seconds: 9. };
        assert_hint(late, "pass --fps or --time-offset");
        let cause = yolo::ModelError::UnknownPersonClass("cat, dog".into());
        let unknown_class = yolo::Error::Model { path: "a.onnx".into(), cause };
        assert_hint(sfmvit::Error::Yolo(unknown_class), "pass --yolo-class");
    }

    #[test]
    fn format_error_leaves_other_errors_unchanged() {
        let unknown_device = sfmvit::device("tpu").unwrap_err();
        for error in [unknown_device.into(), yolo::Error::Canceled.into(), anyhow::anyhow!("a")] {
            assert_eq!(format_error(&error), error.to_string());
        }
    }

    #[cfg(not(feature = "cuda"))]
    #[test]
    fn format_error_names_feature_of_missing_backend() {
        assert_hint(sfmvit::device("cuda:1").unwrap_err(), "pass --features cuda to cargo");
    }
}
