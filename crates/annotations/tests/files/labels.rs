use sfmvit_annotations::{LabelMap, Result, limits, read_label_map};
use sfmvit_core::RelabelError;

use crate::{assert_error_contains, read_content};

fn read_id_name_pairs(text: &str) -> Result<Vec<(u32, String)>> {
    Ok(read_content(text, read_label_map)?
        .iter()
        .map(|label| (label.id, label.name.clone()))
        .collect())
}

#[test]
fn read_parses_all_label_map_formats_identically() {
    let variants = [
        "label {\n  name: \"watch (e.g., TV)\"\n  label_id: 1\n  label_type: OTHER\n}\nlabel {\n  name: \"走る\"\n  label_id: 3\n}\n",
        "\u{feff}# item {\r\nitem { id: 3 name: '走る' }\r\nitem\r\n{ name: \"watch (e.g., TV)\", id: 1 } # last",
        "My actions\nitem: {id:1 name:\"/m/01\" display_name:\"watch (e.g., TV)\"} item {id:3 name:\"\\350\\265\\260\\u308b\"}",
        "1: watch (e.g., TV)\n\n3: 走る\n",
        "id,name\n1,\"watch (e.g., TV)\",\n3,走る,\n",
        "id,name\n1.0,watch (e.g., TV)\n3.0,走る",
        "ID;Name\n1,0;watch (e.g., TV)\n3,0;走る",
        "1,watch (e.g., TV),object\n3,走る,movement",
        "1\twatch (e.g., TV)\t120\n3\t走る\t7",
        "Actions\nname,group,label_id\n\"watch (e.g., TV)\",object,1\n走る,,3",
        ",id,name,count\n0,1,\"watch (e.g., TV)\",120\n1,3,走る,7",
        "label,class\n1,watch (e.g., TV)\n3,走る",
        "name,label\nwatch (e.g., TV),1\n走る,3",
        "class,description\n1,watch (e.g., TV)\n3,走る",
        "3\t走る\r\n1\twatch (e.g., TV)",
        "1 watch (e.g., TV)\n3 走る",
    ];
    for text in variants {
        assert_eq!(
            read_id_name_pairs(text).unwrap(),
            [(1, "watch (e.g., TV)".into()), (3, "走る".into())],
            "{text:?}"
        );
    }
}

#[test]
fn read_numbers_plain_names_from_one() {
    let expected = [(1, "label".into()), (2, "3 point shot".into()), (3, "sit, then stand".into())];
    assert_eq!(
        read_id_name_pairs("label\r\n\r\n 3 point shot \r\nsit, then stand").unwrap(),
        expected
    );
}

#[test]
fn read_rejects_ambiguous_label_maps() {
    let cases = [
        ("\n", "has no actions"),
        ("1: walk\n2: run\n1: sit", "line 3: the action id 1 is given twice"),
        ("1,walk\n2,sit, then stand", "line 2: the name column is ambiguous"),
        ("id,name\n1,sit, then stand", "line 2: the name column is ambiguous"),
        ("0,1,walk\n1,2,run", "line 1: the name column is ambiguous"),
        ("id,name\n1.5,walk", "line 2: the action id \"1.5\" is not a non-negative integer"),
        ("-1,other\n1,walk", "line 1: this is not a label map"),
        ("1,sit, then stand", "line 1: the name column is ambiguous"),
        ("name,count\nwalk,120", "line 1: a numeric column may contain the ids"),
        ("id,name\n", "has no actions"),
        ("1: walk\nrun", "line 2: some lines have an id"),
        ("1 walk\n2: run", "line 1: some lines have an id"),
        ("walk,1\nrun,2", "line 1: this is not a label map"),
        ("{\"1\": \"walk\"}", "line 1: this is not a label map"),
        ("v,902,0.1,0.2,0.5,0.9,12,0", "line 1: this is not a label map"),
        ("item {\nname: \"walk\n}", "line 2: a quote is not closed"),
        ("item {\nname: \"walk\"\n}", "line 3: the block that ends here needs both"),
        ("item {\nname: \"walk\" id: 1\nitem {", "line 3: expected `key: value`"),
        ("item { name: \"walk\" id: -1 }", "is not a non-negative integer"),
        ("item { name: \"\\777\" id: 1 }", "the escape sequence is invalid"),
        (
            "itme { name: \"walk\" id: 1 }\nitem { name: \"run\" id: 2 }",
            "line 1: expected `item {`",
        ),
    ];
    for (text, cause) in cases {
        assert_error_contains(read_id_name_pairs(text), cause);
    }
    assert_error_contains(
        read_id_name_pairs(&"a".repeat(limits::MAX_TEXT_FILE_BYTES + 1)),
        "over the limit",
    );
}

#[test]
fn built_in_maps_match_dataset_ids() {
    let (ava, chaotic) = (LabelMap::ava(), LabelMap::chaotic_world());
    assert_eq!(
        (ava.len(), ava.name(2), ava.name(12), ava.index_of(80)),
        (60, None, Some("stand"), Some(59))
    );
    assert_eq!((chaotic.len(), chaotic.name(46)), (50, Some("walking")));
    assert_eq!(LabelMap::numbered(2).name(2), Some("action 2"));
}

#[test]
fn serde_round_trips_and_validates_label_map() {
    let json = serde_json::to_string(&LabelMap::ava()).unwrap();
    assert_eq!(serde_json::from_str::<LabelMap>(&json).unwrap(), LabelMap::ava());
    assert!(
        serde_json::from_str::<LabelMap>(r#"[{"id":1,"name":"a"},{"id":1,"name":"b"}]"#).is_err()
    );
}

#[test]
fn relabel_matches_model_names_and_preserves_output_order() {
    let parse = |text: &str| read_content(text, read_label_map).unwrap();
    let model = parse("walk\nsit down\nrun");
    let relabel = |text| model.relabel(&parse(text));
    let get_pairs = |labels: &LabelMap| {
        Vec::from_iter(labels.iter().map(|label| format!("{} {}", label.id, label.name)))
    };

    let reordered = relabel("Run\nwalk\nsit_down").unwrap();
    assert_eq!(get_pairs(&reordered), ["2 walk", "3 sit_down", "1 Run"]);
    assert_eq!((reordered.index_of(1), reordered.name(2)), (Some(2), Some("walk")));
    let stored = serde_json::to_string(&reordered).unwrap();
    assert_eq!(serde_json::from_str::<LabelMap>(&stored).unwrap(), reordered);

    assert_eq!(
        get_pairs(&relabel("gehen\nsitzen\nrun").unwrap()),
        ["1 gehen", "2 sitzen", "3 run"]
    );
    let moved = RelabelError::MovedName { name: "run".into(), model_position: 3, new_position: 1 };
    assert_eq!(relabel("run\nsitzen\ngehen"), Err(moved));
    assert!(matches!(relabel("walk\nwalk\nrun"), Err(RelabelError::MovedName { .. })));
    assert_eq!(relabel("walk"), Err(RelabelError::Count { expected: 3, found: 1 }));
}
