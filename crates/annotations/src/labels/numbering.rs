//! Detecting action ids that are numbered differently from a label map.

use std::collections::BTreeMap;

use crate::{FileLocation, LabelMap, ParseError};

/// Returns an error if `used_ids` appear to be off by one from the ids of `labels`, or to be
/// positions in `labels`. Other ids outside the map are accepted. `used_ids` maps each id to the
/// location of its first use.
pub fn check_numbering(
    labels: &LabelMap,
    used_ids: &BTreeMap<u32, FileLocation>,
) -> Result<(), (FileLocation, ParseError)> {
    let Some((&id, &location)) = used_ids.iter().find(|&(&id, _)| !labels.contains(id)) else {
        return Ok(());
    };
    // A few ids can match a shifted map by chance, so more than half of the map must be in use.
    let matches_with_shift = |shift| {
        let is_in_map =
            |id: &u32| id.checked_add_signed(shift).is_some_and(|id| labels.contains(id));
        used_ids.len() > 1 && used_ids.len() * 2 > labels.len() && used_ids.keys().all(is_in_map)
    };
    let are_positions = labels.len() >= 10 && used_ids.keys().copied().eq((1..).take(labels.len()));
    let reason = if matches_with_shift(-1) {
        "the ids look shifted by one; subtract 1 from each"
    } else if id == 0 || matches_with_shift(1) {
        "the ids look shifted by one, as if counted from 0; add 1 to each, or write the label map \
         as `id: name` lines with these ids"
    } else if are_positions {
        "the ids look like positions in the label map, whose own ids have gaps; write the map's ids"
    } else {
        return Ok(());
    };
    Err((location, ParseError::ShiftedIds { id, reason }))
}
