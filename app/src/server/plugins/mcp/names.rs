//! Names that every provider takes: at most 64 letters, digits, `_` and `-`.

use rules::plain_tool_name as plain;
use support::digest;

const MAX_BYTES: usize = 64;
const MAX_SERVER_BYTES: usize = 36;
const DIGEST_BYTES: usize = 8;

/// `whole` tells it from others that start alike.
fn marked(start: &str, whole: &str, max_bytes: usize) -> String {
    let kept = &start[..start.len().min(max_bytes - DIGEST_BYTES - 1)];
    format!("{}_{}", kept.trim_end_matches('_'), &digest(whole)[..DIGEST_BYTES])
}

/// It has no `__`, which is what ends it in a tool's name.
pub fn server_name(given: &str) -> String {
    let mut name = plain(given);
    while name.contains("__") {
        name = name.replace("__", "_");
    }
    // With one at its end, a rule for the server of the name before it would match too.
    let name = name.trim_end_matches('_').to_owned();
    if !name.is_empty() && name.len() <= MAX_SERVER_BYTES { name } else { marked(&name, given, MAX_SERVER_BYTES) }
}

/// A name for each tool, in order. Where two would be alike, even but for case, which rules do not mind, they get a
/// mark, so that one's allow rule does not let the other run.
pub fn tool_names(server: &str, own_names: &[&str]) -> Vec<String> {
    let mut alike = std::collections::HashMap::<String, usize>::new();
    for own in own_names {
        *alike.entry(plain(own).to_lowercase()).or_default() += 1;
    }
    let name = |own: &&str| {
        let name = format!("mcp__{server}__{}", plain(own));
        let folded = plain(own).to_lowercase();
        let is_clear = alike[&folded] == 1 || folded == *own;
        if is_clear && name.len() <= MAX_BYTES { name } else { marked(&name, own, MAX_BYTES) }
    };
    own_names.iter().map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::HashSet;

    proptest! {
        #![proptest_config(seeded::config(300))]

        #[test]
        fn each_tool_gets_a_valid_name_of_its_own(
            server in "[a_.é ]{0,50}",
            own_names in prop::collection::btree_set("(x{60})?[aA_.é]{1,3}", 1..20),
        ) {
            let own_names: Vec<&str> = own_names.iter().map(String::as_str).collect();
            let names = tool_names(&server_name(&server), &own_names);
            prop_assert!(names.iter().all(|name| name.len() <= MAX_BYTES && *name == plain(name)));
            let distinct: HashSet<String> = names.iter().map(|name| name.to_lowercase()).collect();
            prop_assert_eq!(distinct.len(), own_names.len());
        }
    }
}
