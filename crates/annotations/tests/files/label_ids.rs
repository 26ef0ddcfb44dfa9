use sfmvit_annotations::{Dataset, Result};

use crate::{assert_error_contains, create_directory};

/// Resolves `ids` to names in a detection dataset whose `labels.txt` contains `labels`.
fn resolve_names(labels: &str, ids: &[u32]) -> Result<Vec<String>> {
    let rows: String = ids.iter().map(|id| format!("v,1,0,0,1,1,{id}\n")).collect();
    let dataset = Dataset::open(create_directory(&[("labels.txt", labels), ("train.csv", &rows)]))?;
    let rows = dataset.splits[0].annotations.rows.iter();
    Ok(rows.map(|row| dataset.labels.name(row.action).unwrap().to_owned()).collect())
}

#[test]
fn open_resolves_names_for_each_id_numbering() {
    for (labels, ids) in [
        ("walk\nrun\nsit", [1, 2]),
        ("walk\nrun", [0, 1]),
        ("walk\nrun\nsit", [0, 1]),
        ("0: walk\n1: run", [0, 1]),
        ("walk\n\nrun", [1, 2]),
        ("walk\n\nrun", [1, 3]),
        ("walk\n# removed\nrun", [0, 2]),
        ("# actions\nwalk\nrun", [0, 1]),
        ("# actions\nwalk\nrun", [1, 2]),
        ("# actions\nwalk\nrun", [2, 3]),
        ("walk\nrun\n\nsit\n\n", [1, 2]),
        ("name,note\nwalk,slow\nrun,fast", [1, 2]),
    ] {
        assert_eq!(resolve_names(labels, &ids).unwrap(), ["walk", "run"], "{labels:?} {ids:?}");
    }
}

#[test]
fn open_rejects_ambiguous_and_shifted_ids() {
    let cases: [(&str, &[u32], &str); 6] = [
        ("walk\n\nrun\nsit", &[1, 3], "labels.txt, line 2: this line has no name"),
        ("name\nwalk\nrun", &[1, 2], "labels.txt, line 1: the first name could be"),
        ("__background__\nwalk\nrun", &[1, 2], "labels.txt, line 1: the first name could be"),
        ("walk\nrun", &[1, 0, 2], "train.csv, line 2: action 0 is not in the label map"),
        ("1: walk\n2: run", &[0, 1], "add 1 to each"),
        ("0: walk\n1: run", &[1, 2], "subtract 1 from each"),
    ];
    for (labels, ids, expected) in cases {
        assert_error_contains(resolve_names(labels, ids), expected);
    }
}
