//! The audit text. Evaluation tables and reports are tested through the command line.

use sfmvit_annotations::{ActionCount, Audit, DatasetKind, DuplicateVideo, Finding, SplitAudit};
use sfmvit_report::audit_text;

fn render_findings(findings: Vec<Finding>) -> String {
    let actions = vec![ActionCount { id: 3, name: "run\u{1b}[2J".into(), box_count: 1_204_005 }];
    let split = SplitAudit {
        name: "train",
        video_count: 2,
        keyframe_count: 3,
        excluded_keyframe_count: 0,
        box_count: 4,
        row_count: 5,
        actions,
    };
    audit_text(&Audit {
        path: "set".into(),
        kind: DatasetKind::Ava,
        video_directories: vec!["set/videos".into()],
        splits: vec![split],
        findings,
    })
}

#[test]
fn audit_text_shows_counts_and_escapes_control_characters() {
    let text = render_findings(Vec::new());
    assert!(text.contains("   3 1,204,005  run\\u{1b}[2J\n"), "{text}");
    assert!(text.ends_with("No problems found.\n"), "{text}");
}

#[test]
fn audit_text_truncates_long_lists_and_keeps_the_remedy() {
    let videos: Vec<_> = (1..=20).map(|number| format!("v{number}")).collect();
    let create_finding = |video: &String| Finding::BeyondEnd {
        video: video.clone(),
        keyframe_count: 1,
        last_time: 1798.0,
        seconds: 901.0,
        offset: Some(900.0),
    };
    let text = render_findings(
        videos
            .iter()
            .map(create_finding)
            .chain([Finding::MissingVideos { videos: videos.clone() }])
            .collect(),
    );
    assert!(
        text.contains(
            "20 videos missing from set/videos: v1, v2, v3, v4, v5, v6, v7, v8 and 12 more."
        ),
        "{text}"
    );
    assert_eq!(text.matches("Subtracting 900 s").count(), 8);
    assert!(text.contains("Not shown: 12 more videos with the same problem."), "{text}");
}

#[test]
fn audit_text_pairs_duplicates_with_training_videos() {
    let duplicate = DuplicateVideo { split: "val", video: "b".into(), training_video: "a".into() };
    let text = render_findings(vec![Finding::CopiedVideos { copies: vec![duplicate] }]);
    assert!(text.contains("1 held-out video identical to a training video"), "{text}");
    assert!(text.contains("b (val) = a (train)"), "{text}");
}
