//! Hebrew and Arabic stand on the page from the right, and so come out backwards.

pub fn is_backwards(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{65f}' | '\u{66a}'..='\u{6ef}' | '\u{6fa}'..='\u{8ff}')
}

/// From the order on the page to the order of reading. Numbers and Latin words keep theirs.
pub fn in_reading_order(text: &str) -> String {
    if !text.contains(is_backwards) {
        return text.to_owned();
    }
    let signs: Vec<char> = text.chars().collect();
    let is_forwards = |c: &char| c.is_alphanumeric() && !is_backwards(*c);
    let backwards_count = signs.iter().filter(|c| is_backwards(**c)).count();
    let letters: Vec<char> = signs.iter().copied().filter(|c| c.is_alphabetic()).collect();
    let is_enclosed = [letters.first(), letters.last()].into_iter().flatten().all(|c| is_backwards(*c));
    let is_mostly_backwards = is_enclosed || backwards_count > letters.iter().filter(|c| is_forwards(c)).count();
    // Each stretch of the rarer direction is turned by itself, with the spaces and stops inside it.
    let is_rare = |c: &char| if is_mostly_backwards { is_forwards(c) } else { is_backwards(*c) };
    let is_usual = |c: &char| if is_mostly_backwards { is_backwards(*c) } else { is_forwards(c) };
    let mut ordered = signs.clone();
    let mut at = 0;
    while let Some(start) = signs[at..].iter().position(is_rare).map(|offset| at + offset) {
        let stretch = signs[start..].split(is_usual).next().unwrap_or_default();
        at = start + stretch.iter().rposition(is_rare).map_or(1, |last| last + 1);
        ordered[start..at].reverse();
    }
    if is_mostly_backwards {
        ordered.reverse();
    }
    ordered.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn numbers_and_latin_words_keep_their_order() {
        assert_eq!(in_reading_order(".דג 3 001 New York בא"), "אב 3 001 New York גד.");
        assert_eq!(in_reading_order("The word דג בא means"), "The word אב גד means");
    }

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn only_the_order_changes(text in seeded::text(&["א", "בג", "ع", "٣", "a", "New", "1", " ", "."], 14)) {
            let sorted = |text: &str| {
                let mut signs: Vec<char> = text.chars().collect();
                signs.sort_unstable();
                signs
            };
            prop_assert_eq!(sorted(&in_reading_order(&text)), sorted(&text));
        }
    }
}
