//! `sfmvit models`, and opening a model for the other commands.

use std::path::Path;

use sfmvit::Model;
use sfmvit::models::hub::Hub;
use sfmvit::models::{Location, Preset, PublishedModel, Result};

use crate::progress::ProgressReporter;
use crate::terminal;

/// List the published models that --model takes by name
#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Opens a path or a name, and shows the progress of any download.
pub fn open_model(name: impl AsRef<Path>) -> Result<Model> {
    let mut reporter = ProgressReporter::default();
    Hub::default().open(name, &mut |file, bytes| reporter.report_download(file, bytes))
}

/// Makes `--model` optional.
pub fn set_default_model(flag: clap::Arg) -> clap::Arg {
    flag.required(false).default_value(PublishedModel::DEFAULT.name)
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (default, presets) =
        (PublishedModel::DEFAULT.name, Preset::ALL.map(|preset| preset.to_string()));
    if args.json {
        let object = serde_json::json!({ "models": PublishedModel::ALL, "default": default, "presets": presets });
        return terminal::print_json(&object);
    }
    for model in PublishedModel::ALL {
        terminal::print_line(format_entry(model))?;
    }
    terminal::print_line(format!(
        "`detect` and `classify` use {default} by default. The other scores are the publishers' own.\n\
         --model also takes any SigLIP, X-CLIP or VideoMAE classifier on Hugging Face, as OWNER/NAME.\n\
         Presets for `train` and `bench`: {}",
        presets.join(", ")
    ))
}

fn format_entry(model: &PublishedModel) -> String {
    let PublishedModel {
        name,
        task,
        parameter_count_millions: million_weights,
        publisher,
        score,
        metric,
        license: licence,
        ..
    } = model;
    let check_scope =
        if model.checked_on_real_file { "on the real file" } else { "only, not on the real file" };
    let manual_download = match model.location {
        Location::ManualDownload { url, file_name: file } => {
            format!("  Download {file} manually from {url}\n")
        }
        _ => String::new(),
    };
    format!(
        "{name}: {task}, {million_weights} million parameters, {score}% {metric}\n  \
         From {publisher}; licence: {licence}\n  \
         Checked against {} {check_scope}\n{manual_download}",
        model.checked_against
    )
}
