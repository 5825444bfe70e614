//! Taking one change out of a file that may have changed again since.

use workspace::Entry;

#[derive(Debug, PartialEq)]
pub struct Conflict;

/// `now` without the change from `before` to `after`. `None` is a file that does not exist.
pub fn revert(now: Option<Entry>, before: Option<Entry>, after: Option<Entry>) -> Result<Option<Entry>, Conflict> {
    if now == after || now == before {
        return Ok(before);
    }
    // A folder that the change made goes, and one that it removed is back, whatever its mode is by now.
    let is_folder = |entry: &Option<Entry>| entry.as_ref().is_some_and(Entry::is_folder);
    if is_folder(&now) && is_folder(&after) != is_folder(&before) {
        return Ok(if is_folder(&after) { before } else { now });
    }
    let now = now.ok_or(Conflict)?;
    let before = before.ok_or(Conflict)?;
    let after = after.ok_or(Conflict)?;
    let is_text = |entry: &Entry| !entry.is_link() && !entry.bytes.contains(&0);
    let bytes = match () {
        () if !now.is_same_kind(&after) || !before.is_same_kind(&after) => return Err(Conflict),
        () if now.bytes == after.bytes => before.bytes,
        () if before.bytes == after.bytes => now.bytes,
        () if [&now, &before, &after].into_iter().all(is_text) => {
            diffy::merge_bytes(&after.bytes, &now.bytes, &before.bytes).map_err(|_| Conflict)?
        }
        () => return Err(Conflict),
    };
    Ok(Some(Entry { bytes, mode: if now.mode == after.mode { before.mode } else { now.mode } }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn file(lines: &[String]) -> Option<Entry> {
        Some(Entry { bytes: lines.concat().into_bytes(), mode: 0o100_644 })
    }

    #[test]
    fn a_created_file_that_was_edited_by_hand_stays() {
        assert_eq!(revert(file(&["mine\n".into()]), None, file(&["agent\n".into()])), Err(Conflict));
    }

    proptest! {
        #![proptest_config(seeded::config(3000))]

        #[test]
        fn undo_never_loses_a_hand_edit(edits in prop::collection::vec((any::<bool>(), 0..3, 0..60_usize), 1..10)) {
            let mut lines: Vec<String> = (0..40).map(|number| format!("line {number}\r\n")).collect();
            let original = lines.clone();
            let mut steps = Vec::new();
            let mut removed_by_hand = Vec::new();
            for (number, &(by_hand, kind, place)) in edits.iter().enumerate() {
                let before = file(&lines);
                let place = place % lines.len();
                let removed = (kind > 0).then(|| lines.remove(place));
                if kind < 2 {
                    lines.insert(place, format!("{} {number}\r\n", if by_hand { "hand" } else { "agent" }));
                }
                if by_hand { removed_by_hand.extend(removed) } else { steps.push((before, file(&lines))) }
            }
            let mut latest_first = steps.into_iter().rev();
            let undone = latest_first.try_fold(file(&lines), |now, (before, after)| revert(now, before, after));
            if edits.iter().all(|(by_hand, ..)| !by_hand) {
                prop_assert_eq!(&undone, &Ok(file(&original)));
            }
            if let Ok(undone) = undone {
                let text = String::from_utf8(undone.unwrap().bytes).unwrap();
                prop_assert!(lines.iter().filter(|line| line.starts_with("hand")).all(|line| text.contains(line)));
                prop_assert!(removed_by_hand.iter().all(|line| !text.contains(line)));
                prop_assert!(!text.contains("agent"));
            }
        }
    }
}
