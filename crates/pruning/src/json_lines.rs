//! Pruning JSON Lines, whose actions have names and whose people have track ids.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use sfmvit_annotations::{
    ActionRecord, KeyframeId, KeyframeRecord, LabelMap, NameIndex, PersonRecord, Prediction,
};

use crate::{BoundedHeap, Capacity};

/// Each keyframe's people with their kept actions. A person with no kept action is retained.
#[derive(Clone, Debug)]
pub(crate) struct NamedKeyframes {
    capacity: Capacity,
    labels: Option<(LabelMap, NameIndex)>,
    keyframes: BTreeMap<KeyframeId, Vec<PersonRecord>>,
}

impl NamedKeyframes {
    pub fn new(capacity: Capacity, labels: Option<&LabelMap>) -> Self {
        let labels = labels.map(|labels| (labels.clone(), NameIndex::new(labels)));
        Self { capacity, labels, keyframes: BTreeMap::new() }
    }

    /// Adds `new_people` to `keyframe` and prunes it. Returns the number of their actions that are
    /// not in the label map.
    pub fn insert_people(&mut self, keyframe: KeyframeId, new_people: Vec<PersonRecord>) -> usize {
        // Without a label map every id is 0, so the box and then the name break ties.
        let find_id = |name: &str| match &self.labels {
            Some((labels, names)) => Some(labels.get(*names.find_indices(name).first()?)?.id),
            None => Some(0),
        };
        let people = self.keyframes.entry(keyframe).or_default();
        people.extend(new_people);
        let (mut heap, mut unknown_count) = (BoundedHeap::new(self.capacity), 0);
        for (person_index, person) in people.iter_mut().enumerate() {
            for ActionRecord { name, score } in std::mem::take(&mut person.actions) {
                let Some(action) = find_id(&name) else {
                    unknown_count += 1;
                    continue;
                };
                heap.push((
                    Prediction { bounds: person.bounds, action, score },
                    name,
                    person_index,
                ));
            }
        }
        for (Prediction { score, .. }, name, person_index) in heap.into_sorted_vec() {
            people[person_index].actions.push(ActionRecord { name, score });
        }
        unknown_count
    }

    /// Iterates over the number of kept actions on each keyframe.
    pub fn iter_row_counts(&self) -> impl Iterator<Item = usize> {
        self.keyframes.values().map(|people| people.iter().map(|person| person.actions.len()).sum())
    }

    pub fn write(self, output: impl Write) -> io::Result<()> {
        let mut output = BufWriter::new(output);
        for (KeyframeId { video, time }, people) in self.keyframes {
            let record = KeyframeRecord { video: video.to_string(), time: time.seconds(), people };
            serde_json::to_writer(&mut output, &record)?;
            writeln!(output)?;
        }
        output.flush()
    }
}
