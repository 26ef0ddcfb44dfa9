//! A dataset audit as terminal text.

use std::fmt::Display;

use sfmvit_annotations::{Audit, DatasetKind, DuplicateVideo, Finding};

use crate::format::{format_count, format_integer, join_terminal_lines};

/// The maximum number of names, or findings of one kind, that are listed. [`Audit`] has them all.
const MAX_LISTED_COUNT: usize = 8;

/// Renders the counts of each split and action, followed by the findings.
pub fn audit_text(audit: &Audit) -> String {
    let kind = match audit.kind {
        DatasetKind::ChaoticWorld => "Chaotic World",
        DatasetKind::Ava => "AVA",
        DatasetKind::Custom => "a custom dataset",
        DatasetKind::Tubes => "a tube dataset",
        DatasetKind::Cvat => "CVAT tracks",
        DatasetKind::LabelStudio => "Label Studio rectangles",
    };
    let mut lines = vec![format!("{}: {kind}", audit.path.display()), String::new()];
    let format_row = |name: &str, cells: [String; 5]| {
        format!("{name:<6}{}", cells.map(|cell| format!("{cell:>11}")).concat())
    };
    lines.push(format_row(
        "Split",
        ["Videos", "Keyframes", "Excluded", "Boxes", "Rows"].map(String::from),
    ));
    for split in &audit.splits {
        lines.push(format_row(
            split.name,
            [
                split.video_count,
                split.keyframe_count,
                split.excluded_keyframe_count,
                split.box_count,
                split.row_count,
            ]
            .map(format_integer),
        ));
    }

    lines.extend([String::new(), "Boxes per action".into()]);
    let names: String = audit.splits.iter().map(|split| format!("{:>10}", split.name)).collect();
    lines.push(format!("{:>4}{names}  Action", "Id"));
    for (index, action) in
        audit.splits.iter().take(1).flat_map(|split| split.actions.iter().enumerate())
    {
        let counts = audit.splits.iter().filter_map(|split| split.actions.get(index));
        let counts: String =
            counts.map(|count| format!("{:>10}", format_integer(count.box_count))).collect();
        lines.push(format!("{:>4}{counts}  {}", action.id, action.name));
    }

    lines.push(String::new());
    lines.push(if audit.findings.is_empty() { "No problems found." } else { "Problems" }.into());
    let mut per_video_findings: [Vec<&Finding>; 3] = Default::default();
    for finding in &audit.findings {
        match finding {
            Finding::UnreadableVideo { .. } => per_video_findings[0].push(finding),
            Finding::MissingFrames { .. } => per_video_findings[1].push(finding),
            Finding::BeyondEnd { .. } => per_video_findings[2].push(finding),
            _ => lines.push(format!("- {}", describe_finding(audit, finding))),
        }
    }
    for findings in per_video_findings {
        lines.extend(
            findings
                .iter()
                .take(MAX_LISTED_COUNT)
                .map(|finding| format!("- {}", describe_finding(audit, finding))),
        );
        if findings.len() > MAX_LISTED_COUNT {
            lines.push(format!(
                "  Not shown: {} with the same problem.",
                format_count(findings.len() - MAX_LISTED_COUNT, "more video")
            ));
        }
    }
    join_terminal_lines(&lines)
}

fn describe_finding(audit: &Audit, finding: &Finding) -> String {
    match finding {
        Finding::MissingSplit { split } => format!("There is no {split} split."),
        Finding::MissingVideos { videos } if audit.video_directories.is_empty() => {
            format!(
                "There is no videos/ or frames/ directory, so every video is missing: {}.",
                format_list(videos)
            )
        }
        Finding::MissingVideos { videos } => {
            let directories: Vec<_> =
                audit.video_directories.iter().map(|directory| directory.display()).collect();
            format!(
                "{} missing from {}: {}.",
                format_count(videos.len(), "video"),
                format_list(&directories),
                format_list(videos)
            )
        }
        Finding::UnreadableVideo { video, reason } => format!("{video} cannot be read: {reason}"),
        Finding::MissingFrames {
            video,
            keyframe_count: keyframes,
            last_frame,
            frame_count: frames,
        } => format!(
            "{video} ends at frame {frames}, but is annotated up to frame {last_frame} ({} missing).",
            format_count(*keyframes, "keyframe")
        ),
        Finding::BeyondEnd { video, keyframe_count: keyframes, last_time, seconds, offset } => {
            let remedy = match offset {
                Some(offset) => format!("Subtracting {offset} s from its times would make them fit."),
                None => "No offset would make them fit: is the video truncated, or are the times frame numbers?".into(),
            };
            let keyframes = format_count(*keyframes, "keyframe");
            format!(
                "{video} ends at {seconds:.2} s, but is annotated up to {last_time} s ({keyframes} beyond its end). {remedy}"
            )
        }
        Finding::NoExamples { split, actions } => {
            let names: Vec<_> = actions.iter().map(|action| &action.name).collect();
            format!(
                "{} with no examples in {split}: {}.",
                format_count(names.len(), "action"),
                format_list(&names)
            )
        }
        Finding::UnknownActions { file, ids, row_count: rows } => {
            format!(
                "{}: {} with an action outside the label map (ids {}).",
                file.display(),
                format_count(*rows, "row"),
                format_list(ids)
            )
        }
        Finding::NoArea { file, row_count: rows } => {
            format!("{}: {} whose box has no area.", file.display(), format_count(*rows, "row"))
        }
        Finding::RepeatedRows { file, row_count: rows } => {
            format!("{}: {}.", file.display(), format_count(*rows, "repeated row"))
        }
        Finding::Warning { message } => message.clone(),
        Finding::CopiedVideos { copies } => describe_duplicates(copies),
        Finding::SharedVideos { split, videos } => {
            format!(
                "{} in both train and {split}, which inflates the score: {}.",
                format_count(videos.len(), "video"),
                format_list(videos)
            )
        }
    }
}

/// Describes the held-out videos whose content is identical to a training video's.
pub fn describe_duplicates(duplicates: &[DuplicateVideo]) -> String {
    let describe_pair = |DuplicateVideo { split, video, training_video }: &DuplicateVideo| {
        format!("{video} ({split}) = {training_video} (train)")
    };
    format!(
        "{} identical to a training video, which inflates the score: {}.",
        format_count(duplicates.len(), "held-out video"),
        format_list(&Vec::from_iter(duplicates.iter().map(describe_pair)))
    )
}

fn format_list(items: &[impl Display]) -> String {
    let listed =
        items.iter().take(MAX_LISTED_COUNT).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if items.len() > MAX_LISTED_COUNT {
        format!("{listed} and {} more", format_integer(items.len() - MAX_LISTED_COUNT))
    } else {
        listed
    }
}
