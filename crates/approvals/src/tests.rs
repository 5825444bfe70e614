//! The verdicts on calls, as tables and as properties.

use super::*;
use Verdict::{Allow, Ask, Deny};
use proptest::prelude::*;
use serde_json::{Value, json};
use std::process::Command;

struct Scratch {
    workspace: Arc<Workspace>,
    _folder: tempfile::TempDir,
}

/// The workspace that cases.json describes.
fn scratch() -> Scratch {
    let folder = tempfile::tempdir().unwrap();
    let script = "mkdir -p outside data repo/src repo/sub repo/build && echo x > outside/note.txt && cd repo
        for f in README.md src/main.rs .env.example sub/a.txt .env .env.local sub/.env build/a; do echo x > $f; done
        ln -s .env link && ln -s ../outside out && ln -s ../outside/new dangling
        printf '.env\n.env.local\nbuild\n' > .gitignore && git init -q && git add .";
    assert!(Command::new("sh").args(["-ec", script]).current_dir(&folder).status().unwrap().success());
    let top = folder.path().canonicalize().unwrap();
    Scratch { workspace: Arc::new(Workspace::new(top.join("repo"), vec![top.join("data")])), _folder: folder }
}

fn inputs(allow: &[&str], deny: &[&str], auto_approve: bool) -> PolicyInputs {
    let owned =
        |rules: &[&str]| rules::normalise(&rules.iter().map(|rule| rule.to_string()).collect::<Vec<_>>()).unwrap();
    let own = RuleSettings {
        default_approval: Approval::Ask,
        revision: 0,
        auto_approve,
        allow: owned(allow),
        deny: owned(deny),
    };
    PolicyInputs {
        hiding: Vec::new(),
        containment: Containment::None,
        approval: Approval::Ask,
        role: Role::Owner,
        mode: Mode::Work,
        own,
        grants: vec![],
        binding: vec![],
        owners_allow: vec![],
        no_sandbox: None,
        guest_attachments: None,
    }
}

impl Scratch {
    fn judge(&self, inputs: PolicyInputs, tool: &str, arguments: &Value) -> Judgement {
        let text = |name: &str| arguments[name].as_str().unwrap_or_default();
        let path = || self.workspace.resolve(text("path")).unwrap();
        let access = match tool {
            "Read" | "Grep" => Access::Read(path()),
            "Write" => Access::Write(path()),
            "Edit" => Access::Edit(path()),
            "Shell" => Access::Shell(ShellAccess {
                command: text("command").to_owned(),
                network: arguments["network"] == true,
                unsandboxed: arguments["unsandboxed"] == true,
            }),
            other => panic!("The table has no access for {other}."),
        };
        Policy::new(self.workspace.clone(), inputs).judge(&access)
    }

    fn shell(&self, inputs: PolicyInputs, command: &str) -> Judgement {
        self.judge(inputs, "Shell", &json!({ "command": command }))
    }

    fn check(&self, inputs: impl Fn() -> PolicyInputs, table: &[(&str, Verdict)]) {
        let verdicts =
            table.iter().map(|(command, expected)| (command, expected, self.shell(inputs(), command).verdict()));
        assert_eq!(verdicts.filter(|(_, expected, got)| *expected != got).collect::<Vec<_>>(), []);
    }
}

#[test]
fn the_table_of_cases() {
    let scratch = scratch();
    let file = serde_json::from_str::<Value>(include_str!("cases.json")).unwrap();
    let cases = file["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 73);
    for case in cases {
        let rules_in =
            |list: &str| case[list].as_array().unwrap().iter().map(|rule| rule.as_str().unwrap()).collect::<Vec<_>>();
        let allow = rules_in("allow");
        let deny = rules_in("deny");
        let judgement = scratch.judge(
            inputs(&allow, &deny, case["auto_approve"] == true),
            case["tool"].as_str().unwrap(),
            &case["arguments"],
        );
        assert_eq!(json!(judgement.verdict()), case["expect"], "{case}: {judgement:?}");
    }
}

#[test]
fn nothing_rides_along_with_an_allowed_command() {
    let table = [
        ("echo a | wc -l", Allow),
        ("echo a \\\n  b 2>/dev/null | head -5", Allow),
        ("for f in a b; do echo \"$f ${f}\"; done", Allow),
        ("echo a | tail -n 3 README.md", Ask),
        ("echo a | wc 5", Ask),
        ("echo a | wc --files0-from=-", Ask),
        ("head -1", Ask),
        ("echo `touch b`", Ask),
        ("echo \"${x:-`touch b`}\"", Ask),
        ("echo <<E\n`touch b`\nE", Ask),
        ("echo <<E\n  $(touch b)\nE", Ask),
        ("echo <<E && touch b\nE", Ask),
        ("echo ${x@P}", Ask),
        ("echo $((x))", Ask),
        ("echo a \r# ; touch b", Ask),
        ("echo 'a'#;touch b", Ask),
        ("echo a\n\\touch b", Ask),
        ("for PATH in sub; do echo; done", Ask),
        ("echo() { touch b; }; echo", Ask),
        ("export A=1; echo", Ask),
        ("echo a >& b", Ask),
        ("> b", Ask),
        ("cd out && echo", Ask),
        ("cd $D && echo", Ask),
        ("git status >/dev/null --short", Ask),
        ("echo < .env", Ask),
        ("echo > dangling", Ask),
        ("cd sub && echo > ../../x.log", Ask),
        ("cd sub && echo && cd ../src && echo > ../x.log", Allow),
        ("cd sub && echo 2>&1 | tail && cd .. && echo", Allow),
        ("cd sub && echo; cd .. && echo", Ask),
        ("cd sub && echo || cd .. && echo", Ask),
        ("(cd sub && echo) && cd .. && echo", Ask),
        ("echo | cd sub && cd .. && echo", Ask),
        ("echo && cd sub > ../x.log && echo", Ask),
        ("echo ../data/token", Deny),
    ];
    scratch().check(|| inputs(&["Shell(echo:*)", "Shell(git status)", "Write(*.log)"], &[], false), &table);
}

#[test]
fn a_denial_sees_through_disguises() {
    let table = [
        ("r\\m -rf build", Deny),
        ("\"r\"m -'r'f build", Deny),
        ("r\\\nm -rf build", Deny),
        ("rm >/dev/null -rf build", Deny),
        ("true && rm 2>&1 build -r -f", Deny),
        ("sudo -u me env A=1 nice -n 5 rm -rf build", Deny),
        ("find . -name x -exec rm -rf {} \\;", Deny),
        ("xargs -I{} sh -c 'rm -rf {}'", Deny),
        ("bash -eo pipefail -c 'rm -rf build'", Deny),
        ("eval rm -rf build", Deny),
        ("trap 'rm -rf build' EXIT", Deny),
        ("rm -rf build; echo 'open", Deny),
        ("git show HEAD:.env", Deny),
        ("cd sub && grep --file=.env x", Deny),
        ("sh -c 'echo > a.exe'", Deny),
        ("{rm,-rf,build}", Ask),
        ("/bin/r? -rf build", Ask),
        ("$'\\x72m' -rf build", Ask),
        ("echo 'rm -rf build' | sh", Ask),
        ("env -S 'rm -rf build'", Ask),
        ("eval \"$X\"", Ask),
        ("command -v rm -rf", Allow),
        ("timeout 5 grep rm -rf src", Allow),
        ("git commit -m 'ignore sub/.env'", Allow),
        ("[ -f README.md ] && A=1", Allow),
    ];
    scratch().check(|| inputs(&[], &["Shell(rm -rf:*)", "Read(.env)", "Write(*.exe)"], true), &table);
}

#[test]
fn without_a_sandbox_only_a_rule_lets_a_command_run() {
    let unprotected = || PolicyInputs { no_sandbox: Some("none".into()), ..inputs(&["Shell(ls:*)"], &[], true) };
    scratch().check(unprotected, &[("ls -l", Allow), ("pwd", Ask)]);
}

#[test]
fn a_request_marks_the_part_that_asks_and_offers_rules_for_it() {
    let judgement = scratch().shell(inputs(&["Shell(echo:*)"], &[], false), "echo a && npm run lint -- --fix");
    assert_eq!(
        judgement.concerns(),
        [Concern { reason: "No rule allows `npm run lint -- --fix`".into(), span: Some((10, 31)) }]
    );
    assert_eq!(judgement.similar(), ["Shell(npm run lint:*)"]);
    assert_eq!(
        judgement.suggestions(),
        ["Shell(npm run lint -- --fix)", "Shell(npm run lint:*)", "Shell(npm run:*)", "Shell(npm:*)"]
    );
    for command in ["bash x.sh", "python3.12 x.py", "sudo ls", "git -c a=b log", "A=1 ls"] {
        assert_eq!(scratch().shell(inputs(&[], &[], false), command).similar(), [format!("Shell({command})")]);
    }
}

#[test]
fn a_module_and_a_file_get_rules_from_narrow_to_broad() {
    let scratch = scratch();
    let none = || inputs(&[], &[], false);
    assert_eq!(scratch.shell(none(), "python -m pytest -x").similar(), ["Shell(python -m pytest:*)"]);
    let offered = |path| scratch.judge(none(), "Write", &json!({ "path": path, "content": "" })).suggestions();
    assert_eq!(offered("src/main.rs"), ["Write(src/main.rs)", "Write(src/**)", "Write(*.rs)", "Write(**)"]);
    assert_eq!(offered("Makefile"), ["Write(./Makefile)", "Write(**)"]);
}

#[test]
fn a_program_that_is_fed_on_its_input_is_not_its_bare_name() {
    let exact = ["Shell(python3 -)", "Shell(python3)", "Shell(sh)", "Shell(uv run python -)", "Shell(sqlite3 a.db)"];
    let others = [
        "Shell(cat)",
        "Shell(bash -euo pipefail)",
        "Shell(command python3)",
        "Shell(python3 -mjson.tool)",
        "Shell(echo:*)",
        "Shell(python3 a.py)",
        "Shell(grep node)",
        "Shell(node:*)",
    ];
    let table = [
        ("python3 - <<'EOF'\nprint(1)\nEOF", Ask),
        ("python3 <<< 'print(1)'", Ask),
        ("{ python3; } < README.md", Ask),
        ("echo ls | sh", Ask),
        ("echo ls | (sh)", Ask),
        ("uv run python - < README.md", Ask),
        ("echo 'drop table a' | sqlite3 a.db", Ask),
        ("bash -euo pipefail <<E\nls\nE", Ask),
        ("cat <<E | python3 -\nprint(1)\nE", Ask),
        ("command python3 <<< 1", Ask),
        ("python3", Allow),
        ("echo '<a' | grep node || sqlite3 a.db", Allow),
        ("echo 1 | python3 -mjson.tool", Allow),
        ("echo data | python3 a.py", Allow),
        ("echo a | grep node", Allow),
        ("echo 1 | node -", Allow),
    ];
    let scratch = scratch();
    scratch.check(|| inputs(&[&exact[..], &others].concat(), &[], false), &table);
    let judgement = scratch.shell(inputs(&[], &[], false), "python3 <<< 'print(1)'");
    assert_eq!(judgement.suggestions(), ["Shell(python3:*)"]);
    assert!(judgement.similar().is_empty());
}

#[test]
fn a_grant_reaches_no_secret_and_no_local_file_unless_it_was_given_for_one() {
    let scratch = scratch();
    let write = |grants: Vec<String>, path: &str| {
        scratch.judge(PolicyInputs { grants, ..inputs(&[], &[], false) }, "Write", &json!({ "path": path }))
    };
    let paths = ["src/main.rs", ".env", "@local/a.txt", "@local/.env"];
    for asked in paths {
        for other in paths {
            let verdict = write(write(Vec::new(), asked).similar(), other).verdict();
            assert_eq!(verdict == Allow, asked == other, "{asked}, then {other}");
        }
    }
}

#[test]
fn write_rules_bind_edit() {
    let edit = json!({ "path": "src/main.rs", "old_text": "x", "new_text": "y" });
    assert_eq!(scratch().judge(inputs(&[], &["Write(*.rs)"], true), "Edit", &edit).verdict(), Deny);
}

#[test]
fn only_the_owner_permits_what_is_secret_protected_or_outside() {
    let scratch = scratch();
    for (role, tool, arguments, expected) in [
        (Role::Member, "Write", json!({"path": "a.txt", "content": ""}), Allow),
        (Role::Member, "Read", json!({"path": ".env"}), Deny),
        (Role::Member, "Read", json!({"path": "out/note.txt"}), Deny),
        (Role::Member, "Write", json!({"path": ".git/config", "content": ""}), Deny),
        (Role::Member, "Shell", json!({"command": "ls", "unsandboxed": true}), Deny),
        (Role::Owner, "Write", json!({"path": ".git/config", "content": ""}), Allow),
        (Role::Reader, "Read", json!({"path": "README.md"}), Allow),
        (Role::Reader, "Shell", json!({"command": "ls"}), Deny),
    ] {
        let inputs = PolicyInputs {
            containment: Containment::None,
            approval: Approval::Ask,
            role,
            ..inputs(&["Read(/**)", "Write(.git/config)", "Unsandboxed"], &[], true)
        };
        assert_eq!(scratch.judge(inputs, tool, &arguments).verdict(), expected, "{role:?} {arguments}");
    }
}

const WRAPS: [&str; 20] = [
    "true && @",
    "@ || true",
    "@ | cat",
    "true | @",
    "echo a; @",
    "@ & wait",
    "( @ )",
    "{ @; }",
    "echo $( @ )",
    "echo \"$( @ )\"",
    "cat <( @ )",
    "if true; then @; fi",
    "while true; do @; done",
    "f() { @; }",
    "A=$( @ )",
    "true\n@",
    "sh -c Q",
    "eval Q",
    "timeout 5 bash -lc Q",
    "find . -exec sh -c Q \\;",
];
const PREFIXES: [&str; 10] =
    ["", "env ", "command ", "exec ", "nohup ", "time ", "timeout -s KILL 5 ", "nice -n 3 ", "sudo -E ", "xargs -0 "];
const COMMANDS: [&str; 10] = [
    "ls",
    "git status",
    "cat .env",
    "echo a > b.log",
    "rm -rf build",
    "$X",
    "cd ..",
    "echo 'open",
    "cat < sub/a.txt",
    "A=1",
];
const RULES: [&str; 10] = [
    "Shell",
    "Shell(ls:*)",
    "Shell(git *)",
    "Shell(cat:*)",
    "Shell(echo:*)",
    "Shell(rm -rf:*)",
    "Read(.env)",
    "Write(*.log)",
    "Read(sub/)",
    "Network",
];

fn wrapped(command: &str, wraps: &[&str]) -> String {
    let quoted = |command: &str| format!("'{}'", command.replace('\'', r"'\''"));
    wraps.iter().fold(command.to_owned(), |inner, wrap| {
        if wrap.contains('Q') { wrap.replace('Q', &quoted(&inner)) } else { wrap.replace('@', &inner) }
    })
}

fn some(of: &'static [&'static str], most: usize) -> impl Strategy<Value = Vec<&'static str>> {
    prop::collection::vec(prop::sample::select(of), 0..=most)
}

#[test]
fn wrapping_or_chaining_never_frees_a_denied_command() {
    let scratch = scratch();
    proptest!(seeded::config(600), |(prefixes in some(&PREFIXES, 2), wraps in some(&WRAPS, 4))| {
        let command = wrapped(&format!("{}rm -rf build", prefixes.concat()), &wraps);
        let judgement = scratch.shell(inputs(&["Shell"], &["Shell(rm -rf:*)"], true), &command);
        prop_assert_eq!(judgement.verdict(), Deny, "{}", command);
    });
}

#[test]
fn adding_a_deny_rule_never_allows_more() {
    let scratch = scratch();
    let one = |of: &'static [&'static str]| prop::sample::select(of);
    proptest!(seeded::config(400), |(
        command in one(&COMMANDS),
        wraps in some(&WRAPS, 2),
        allow in some(&RULES, 4),
        deny in some(&RULES, 2),
        added in one(&RULES),
        auto: bool,
    )| {
        let verdict = |deny: &[&str]| scratch.shell(inputs(&allow, deny, auto), &wrapped(command, &wraps)).verdict();
        prop_assert!(verdict(&[&deny[..], &[added]].concat()) >= verdict(&deny));
    });
}
