//! Outline gives definitions with their lines, so that the agent reads only those.

use crate::support::*;
use regex::Regex;

/// Each with its path, its source, and the lines of its definitions.
const SOURCES: [(&str, &str, &str); 8] = [
    (
        "src/a.rs",
        "/// Doc.\npub struct Store;\nimpl Store {\n    pub fn open() {\n        let x = 1;\n    }\n}\n",
        "2-2 3-7 4-6",
    ),
    (
        "src/a.py",
        "LIMIT = 1\r\nclass Store:\r\n    @cached\r\n    async def open(self):\r\n        x = 1\r\n",
        "1-1 2-5 4-5",
    ),
    ("src/a.js", "export const open = () => {\n  const x = 1;\n};\nclass Store {\n  close() {}\n}\n", "1-3 4-6 5-5"),
    (
        "src/a.ts",
        "interface Store {\n  open(): void;\n}\nexport type Key = string;\nenum Kind { A }\n",
        "1-3 2-2 4-4 5-5",
    ),
    ("src/a.tsx", "export function Page() {\n  return <p>text</p>;\n}\n", "1-3"),
    ("src/a.go", "package a\n\ntype Store struct{}\n\nfunc (s *Store) open() {\n}\n", "3-3 5-6"),
    ("src/A.java", "class Store {\n  @Override\n  public void open() {\n  }\n}\n", "1-5 3-4"),
    (
        "src/a.c",
        "#define LIMIT 1\nstruct store { int x; };\nstatic int *\nopen(void)\n{\n  return 0;\n}\n",
        "1-1 2-2 4-7",
    ),
];

async fn start() -> (TestApp, Chat) {
    let app = TestApp::start().await;
    for (path, source, _) in SOURCES {
        app.write(path, source);
    }
    app.write(".gitignore", "built/\n");
    app.write("built/a.js", "function open() {}\n");
    app.write("vault/a.py", "def open():\n    pass\n");
    app.write("use.py", "open()\n");
    app.write("notes.md", "# open\n");
    app.api.set_rules(json!({ "deny": ["Read(vault/**)"] })).await;
    let chat = app.chat().await;
    (app, chat)
}

fn outline(path: &str) -> Step {
    call("Outline", json!({ "path": path }))
}

fn find_definitions(name: &str) -> Step {
    call("Outline", json!({ "name": name }))
}

fn ranges(result: &str) -> Vec<&str> {
    let range = Regex::new(r"(?m)^\d+-\d+\t").unwrap();
    range.find_iter(result).map(|found| found.as_str().trim_end()).collect()
}

fn paths(completion: &Value) -> Vec<&str> {
    text(&completion["result"]).split('\n').filter(|line| !line.is_empty() && !line.contains('\t')).collect()
}

#[tokio::test]
async fn a_file_of_each_language_has_an_outline() {
    let (app, chat) = start().await;
    chat.run([together(SOURCES.map(|(path, _, _)| outline(path)))]).await;
    let results = app.model.last().results;
    let found: Vec<String> = results.iter().map(|result| ranges(result).join(" ")).collect();
    assert_eq!(found, SOURCES.map(|(_, _, lines)| lines));
    assert_like(&results[0], containing("4-6\t    pub fn open() {"));
}

#[tokio::test]
async fn the_outline_of_a_folder_has_the_top_level_of_each_file() {
    let (_app, chat) = start().await;
    let completion = chat.run_call(outline("src")).await;
    let mut expected = SOURCES.map(|(path, _, _)| path);
    expected.sort();
    assert_eq!(paths(&completion), expected);
    assert_like(&completion["result"], containing("src/a.rs\n2-2\tpub struct Store;\n3-7\timpl Store {\nsrc/"));
}

#[tokio::test]
async fn a_name_is_found_where_it_is_defined_but_not_where_it_is_used_ignored_or_denied() {
    let (_app, chat) = start().await;
    let turn = chat.run(["open", "Store::open()", "shut"].map(find_definitions)).await;
    let plain = &turn.tools[0];
    let qualified = &turn.tools[1];
    let unknown = &turn.tools[2];
    assert_eq!(paths(plain), ["src/A.java", "src/a.c", "src/a.go", "src/a.js", "src/a.py", "src/a.rs", "src/a.ts"]);
    assert_eq!(plain["summary"], "7 definitions");
    assert_eq!(qualified["result"], plain["result"]);
    assert_like(&unknown["result"], matching("No definitions.*Grep"));
}

#[tokio::test]
async fn a_denied_missing_or_unknown_kind_of_file_is_refused_with_what_to_do() {
    let (_app, chat) = start().await;
    let turn = chat.run(["vault/a.py", "a.rs", "notes.md"].map(outline)).await;
    let expected = json!([
        { "status": "denied" },
        { "status": "error", "result": containing("src/a.rs") },
        { "status": "error", "result": containing("Use Grep or Read") },
    ]);
    assert_like(&turn.tools, expected);
}

#[tokio::test]
async fn a_file_that_does_not_parse_or_nests_very_deeply_still_has_an_outline() {
    let (app, chat) = start().await;
    app.write("broken.rs", "fn good() {}\nfn bad( {{{\n");
    app.write("deep.js", format!("function good() {{}}\n{}1{};\n", "(".repeat(20_000), ")".repeat(20_000)));
    let turn = chat.run([outline("broken.rs"), outline("deep.js")]).await;
    let first_ranges: Vec<&str> = turn.tools.iter().map(|tool| ranges(text(&tool["result"]))[0]).collect();
    assert_eq!(first_ranges, ["1-1", "1-1"]);
}

#[tokio::test]
async fn a_long_outline_is_clipped_at_the_end_of_a_line_and_says_so() {
    let (app, chat) = start().await;
    let source: String = (1..=3000).map(|number| format!("def function_{number}(): pass\n")).collect();
    app.write("many.py", source);
    let completion = chat.run_call(outline("many.py")).await;
    let result = text(&completion["result"]);
    assert_like(result, matching(r"pass\n\[Clipped: .*\]$"));
    assert!(result.len() < 41_000, "{} bytes", result.len());
}
