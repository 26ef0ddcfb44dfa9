//! The output of `sfmvit inspect DATASET`.

use std::io::{self, Write};

use serde_json::json;
use sfmvit::annotations::{Audit, ClipDataset, ClipSplit, SpanDataset, SpanSplit};
use sfmvit::report;

use crate::terminal;

pub fn print_audit(audit: &Audit, json: bool) -> anyhow::Result<()> {
    let text = if json { serde_json::to_string(audit)? + "\n" } else { report::audit_text(audit) };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

pub fn print_clip_dataset(dataset: &ClipDataset, json: bool) -> anyhow::Result<()> {
    if !json {
        return Ok(io::stdout().write_all(report::render_clip_dataset_text(dataset).as_bytes())?);
    }
    let split_to_json = |split: &ClipSplit| {
        let missing: Vec<&str> = split.iter_missing_names().collect();
        let per_class = split.count_per_class(dataset.labels.len());
        json!({ "name": split.name, "videos": split.clips.len(), "per_class": per_class, "missing": missing })
    };
    let splits: Vec<_> = dataset.splits.iter().map(split_to_json).collect();
    terminal::print_json(
        &json!({ "task": "classification", "labels": dataset.labels, "splits": splits, "duplicates": dataset.find_duplicates() }),
    )
}

pub fn print_span_dataset(dataset: &SpanDataset, json: bool) -> anyhow::Result<()> {
    if !json {
        return Ok(io::stdout().write_all(report::render_span_dataset_text(dataset).as_bytes())?);
    }
    let split_to_json = |split: &SpanSplit| {
        let missing: Vec<&str> = split.iter_missing_ids().collect();
        json!({
            "name": split.name,
            "videos": split.videos.len(),
            "background_videos": split.count_background_videos(),
            "per_action": split.count_per_action(dataset.labels.len()),
            "missing": missing,
        })
    };
    let splits: Vec<_> = dataset.splits.iter().map(split_to_json).collect();
    terminal::print_json(&json!({
        "task": "detection",
        "kind": "spans",
        "labels": dataset.labels,
        "splits": splits,
        "duplicates": dataset.find_duplicates(),
    }))
}
