//! Guides against real folders.

use super::*;
use proptest::prelude::*;
use protocol::CitationState::{self, *};
use workspace::Workspace;

const PATH: &str = "docs/guides/g.md";
const CHECKS: &str = "\
fn matches_exact(cmp: &Comparator) -> bool {
    if version.major != cmp.major {
        return true;
    }
    version.prerelease == cmp.prerelease
}

fn matches_tilde(cmp: &Comparator) -> bool {
    if version.minor != cmp.minor {
        return true;
    }
    version.patch >= cmp.patch_level
}
";

fn among<T>(files: &[(&str, &str)], work: impl FnOnce(&mut Files) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let workspace = Workspace::new(folder.path().canonicalize().unwrap(), Vec::new());
    for (path, text) in files {
        workspace.resolve(path).unwrap().write(text.as_bytes()).unwrap();
    }
    work(&mut Files::new(&workspace, &|file| !file.shown().contains("denied")))
}

fn written(text: &str, files: &[(&str, &str)]) -> Guide {
    let source = among(files, |files| Guide::parse(PATH, text).recorded(|_| true, files).source());
    Guide::parse(PATH, &source)
}

fn follow(lines: &str, then: &[(&str, &str)], now: &[(&str, &str)]) -> (CitationState, String) {
    let guide = written(&format!("[it](../../a.rs#{lines})"), then);
    let found = among(now, |files| guide.check(files)).remove(0);
    (found.state, format!("{}:{}-{}", found.path, found.start_line, found.end_line))
}

#[track_caller]
fn check(lines: &str, now: &[(&str, &str)], state: CitationState, place: &str) {
    assert_eq!(follow(lines, &[("a.rs", CHECKS)], now), (state, place.to_owned()));
}

fn without(text: &str, lines: std::ops::Range<usize>) -> String {
    text.split_inclusive('\n').enumerate().filter(|(at, _)| !lines.contains(at)).map(|(_, line)| line).collect()
}

#[test]
fn code_is_followed_within_a_file_into_another_and_through_a_rename() {
    check("L8-L13", &[("a.rs", &CHECKS.replace('\n', " \r\n"))], Unchanged, "a.rs:8-13");
    check("L8-L13", &[("a.rs", &format!("\u{feff}use a;\n{CHECKS}"))], Moved, "a.rs:9-14");
    check("L8-L13", &[("a.rs", &without(CHECKS, 6..13)), ("b/c.rs", &without(CHECKS, 0..7))], Moved, "b/c.rs:1-6");
    check("L10", &[("b/new.rs", CHECKS)], Moved, "b/new.rs:10-10");
}

#[test]
fn changed_code_is_shown_where_it_is_now() {
    let edited = format!("use a;\n{}", CHECKS.replace("    version.patch", "    log();\n    version.patch"));
    check("L8-L13", &[("a.rs", &edited)], Changed, "a.rs:9-15");
    check("L8-L13", &[("b.rs", &edited)], Changed, "b.rs:9-15");
    check("L9", &[("a.rs", &CHECKS.replace("!= cmp.minor", "> cmp.minor"))], Changed, "a.rs:9-9");
    check("L8-L13", &[("a.rs", &CHECKS.replace("    ", "\t"))], Changed, "a.rs:8-13");
    check("L8-L13", &[("b.rs", "fn other() {}\n")], Missing, "a.rs:8-13");
}

#[test]
fn code_that_is_rewritten_has_changed_even_if_a_copy_is_kept() {
    let rewritten = CHECKS.replace("minor != cmp.minor", "is_odd()").replace("patch >= cmp.patch_level", "is_even()");
    let rewritten = rewritten.replace("true", "false") + "fn after_the_others() {}\n";
    let then = format!("{CHECKS}fn after_the_others() {{}}\n");
    assert_eq!(follow("L8-L13", &[("a.rs", &then)], &[("a.rs", &rewritten), ("old.rs", &then)]).0, Changed);
    assert_eq!(follow("L1C1-L1C4", &[("a.rs", "1.2.3\n")], &[("a.rs", "1.3.0\n")]).0, Changed);
}

#[test]
fn boilerplate_that_other_code_shares_is_no_trace_of_deleted_code() {
    let setter = |name: &str| {
        format!("def {name}():\n    # Of {name}.\n    import warnings\n\n    warnings.warn(\n        '{name}',\n")
            + "        DeprecationWarning,\n        stacklevel=2,\n    )\n"
    };
    let other = format!("the_first_line_of_it\n{}", setter("version"));
    for now in [[("a.rs", other.as_str()), ("b.rs", "")], [("a.rs", ""), ("b.rs", &other)]] {
        assert_eq!(follow("L1-L9", &[("a.rs", &setter("environment"))], &now).0, Missing);
    }
}

#[test]
fn no_text_is_taken_for_the_record() {
    let source = written("[a](../../a.rs#L2-L3)", &[("a.rs", CHECKS)]).source();
    assert!(Guide::parse(PATH, &source.replace("-->", "\n## More")).source().contains("## More"));
    let example = format!("```\n{source}```\n");
    assert_eq!(Guide::parse(PATH, &example).source(), example);
    assert!(written("[a](/a.rs#L1)\n```\ncut off", &[("a.rs", CHECKS)]).has_record());
    let other = written("[a](../../a.rs#L2-L3)", &[("a.rs", &format!("\n{CHECKS}"))]).source();
    let merged = source.replace("-->", &format!("=======\n{}\n-->", other.lines().nth(3).unwrap()));
    assert_eq!(among(&[("a.rs", CHECKS)], |files| Guide::parse(PATH, &merged).check(files))[0].state, Unread);
}

#[test]
fn a_twin_is_not_taken_for_the_passage() {
    check("L3", &[("a.rs", &CHECKS.replacen("true", "false", 1))], Changed, "a.rs:3-3");
    assert_ne!(follow("L3", &[("a.rs", CHECKS)], &[("a.rs", &without(CHECKS, 0..7))]).0, Unchanged);
    let twin = ("other/a.rs", CHECKS);
    assert_eq!(follow("L1-L6", &[("a.rs", CHECKS), twin], &[twin]).0, Missing);
}

#[test]
fn a_file_that_may_not_be_read_says_nothing() {
    let guide = written("[a](../../denied.rs#L1) [b](../../../outside.rs#L1)", &[("denied.rs", CHECKS)]);
    assert!(!guide.source().contains("\ndenied.rs"));
    let states: Vec<_> = among(&[], |files| guide.check(files)).iter().map(|own| own.state).collect();
    assert_eq!(states, [Unchecked]);
    check("L1-L6", &[("denied.rs", CHECKS)], Missing, "a.rs:1-6");
}

#[test]
fn renumbering_moves_addresses_and_words_and_leaves_what_has_changed() {
    let text =
        "# T\n[`a.rs:1-6`](../../a.rs#L1-L6), [8-13](/a.rs#L8-L13 \"t\"), [r][1] [line 5][1]\n\n[1]: ../../a.rs#L5\n";
    let guide = written(text, &[("a.rs", CHECKS)]);
    let now = format!("use a;\n{}", CHECKS.replace("patch_level", "level"));
    let fixed = among(&[("a.rs", &now)], |files| guide.renumbered(files));
    assert_eq!(
        fixed.text,
        text.replace("1-6", "2-7").replace("L1-L6", "L2-L7").replace("L5", "L6").replace("line 5", "line 6")
    );
    let fixed = Guide::parse(PATH, &fixed.source());
    let states: Vec<_> = among(&[("a.rs", &now)], |files| fixed.check(files)).iter().map(|own| own.state).collect();
    assert_eq!(states, [Unchanged, Changed, Unchanged]);
}

#[test]
fn the_record_is_the_same_in_every_release() {
    let source = written("[a](../../a.rs#L2-L3)", &[("a.rs", CHECKS)]).source();
    assert_eq!(source.lines().nth(3), Some("a.rs#L2-L3 zVVpQ+ofAG7Q1XULAAAAAAuMKnS5uMKXIAj/H"));
    assert_eq!(text_of(PATH, &format!("{source}More.")).unwrap(), "[a](../../a.rs#L2-L3)\n\n\n\n\nMore.");
}

proptest! {
    #![proptest_config(seeded::config(300))]

    #[test]
    fn a_place_comes_back_from_its_link(path in "([a-c (é%#)>|&:-]{1,4}/){0,3}[a-c ]{0,3}[a-c]", first in 1..9_usize) {
        let place = Place { path, first, last: 8 };
        let guide = Guide::parse(PATH, &format!("[it]({})", place.address(PATH)));
        prop_assert_eq!(&guide.links[0].place, &place);
    }

    #[test]
    fn a_passage_holds_exactly_if_no_edit_has_touched_it(
        at in 0..26_usize,
        length in 1..5_usize,
        edits in prop::collection::vec((0..3, 0..40_usize), 0..6),
    ) {
        let line =
            |n| if n % 4 == 3 { "}".into() } else { format!("a statement with the number {n} and more letters") };
        let old: Vec<String> = (0..30).map(line).collect();
        let mut new: Vec<(String, usize)> = old.iter().cloned().zip(0..).collect();
        for (kind, place) in edits {
            let place = place % new.len();
            match kind {
                0 => new.insert(place, ("inserted".into(), usize::MAX)),
                1 => drop(new.remove(place)),
                _ => new[place] = ("replaced".into(), usize::MAX),
            }
        }
        let truth = new.windows(length).position(|run| run.iter().map(|(_, origin)| *origin).eq(at..at + length));
        let now: Vec<&str> = new.iter().map(|(line, _)| line.as_str()).collect();
        let lines = format!("L{}-L{}", at + 1, at + length);
        let (state, place) = follow(&lines, &[("a.rs", &old.join("\n"))], &[("a.rs", &now.join("\n"))]);
        match state {
            Unchanged | Moved => {
                prop_assert_eq!(Some(place), truth.map(|at| format!("a.rs:{}-{}", at + 1, at + length)));
            }
            _ if old[at..at + length] == ["}"] => {}
            _ => prop_assert_eq!(truth, None),
        }
    }

    #[test]
    fn any_text_survives_being_recorded_and_renumbered(
        text in "(\\[|\\]|\\(|\\)|`|é|\n|: |1|/a.rs#L1|<|>|\\\\|!){0,25}",
    ) {
        let guide = written(&text, &[("a.rs", CHECKS)]);
        let count = guide.links.len();
        let fixed = among(&[("a.rs", &format!("\n{CHECKS}"))], |files| guide.renumbered(files));
        prop_assert_eq!(fixed.links.len(), count);
    }
}

#[test]
fn a_link_in_html_is_checked_and_renumbered_like_any_other() {
    let text = "See <A HREF='../../a.rs#L8-L13'>it</A>.\n\n<!-- <a href=\"../../gone.rs#L1\"> -->\n";
    let guide = written(text, &[("a.rs", CHECKS)]);
    let states = |files: &[(&str, &str)]| -> Vec<CitationState> {
        among(files, |files| guide.check(files)).into_iter().map(|citation| citation.state).collect()
    };
    assert_eq!([states(&[("a.rs", CHECKS)]), states(&[])], [[Unchanged], [Missing]]);
    let moved = among(&[("a.rs", &format!("// One more line.\n{CHECKS}"))], |files| guide.renumbered(files));
    assert!(moved.text.starts_with("See <A HREF='../../a.rs#L9-L14'>it</A>."));
}
