//! The definitions that are found in each language.

use super::*;
use proptest::prelude::*;

#[track_caller]
fn check(file: &str, source: &str, expected: &str) {
    let found = definitions(Path::new(file), source);
    let found: Vec<String> =
        found.iter().map(|found| format!("{}:{}-{}", found.name, found.lines.0, found.lines.1)).collect();
    assert_eq!(found.join(" "), expected);
}

#[test]
fn a_grammar_gives_the_definitions() {
    check("a.rs", "struct A<T>(T);\nimpl<T> A<T> {\n fn b() { let c = 1; }\n}", "A:1-1 A:2-4 b:3-3");
    check("a.py", "X = 1\nclass A:\n  @d\n  def b(self):\n    c = 1\n", "X:1-1 A:2-5 b:4-5");
    check("a.js", "export const a = () => {\n const z = 1 };\nclass B { c() {} }", "a:1-2 B:3-3 c:3-3");
    check("a.js", "exports.a = function () {};\nB.prototype.c = () => 1;\nd.e = 1;", "a:1-1 c:2-2");
    check("a.go", "package p\nvar A = 1\nfunc b() { var c = 1 }\n", "A:2-2 b:3-3");
    check("a.c", "static const struct ops a = {\n};\n", "a:1-2");
    check("a.ts", "interface A { b(): void }\ntype C = A;\nfunction d() {}", "A:1-1 b:1-1 C:2-2 d:3-3");
    check("a.go", "package p\ntype A struct{}\nfunc (a A) B() {}\nfunc c() {}\n", "A:2-2 B:3-3 c:4-4");
    check("A.java", "class A {\n A() {}\n int b() { return 1; }\n}", "A:1-4 A:2-2 b:3-3");
    check("a.c", "#define N 1\nstruct a { int x; };\nstatic char *\nb(struct a *p) {\n}\n", "N:1-1 a:2-2 b:4-5");
}

#[test]
fn the_layout_gives_them_in_other_languages() {
    let cpp = "namespace n {\nclass API Cache : public Base {\n public:\n  Cache();\n  \
        int size() const { return 1; }\n};\n\
        Status Cache::Open(const Key& key,\n    int mode) {\n#if A\n  if (x) {\n  }\n#endif\n}\nclass Other;\n}";
    check("a.cc", cpp, "Cache:2-6 size:5-5 Open:7-13");
    check("a.h", cpp, "Cache:2-6 size:5-5 Open:7-13");
    let sharp = "namespace N;\n[Flags]\npublic sealed class Retry<T>\n{\n    // class Not\n    \
        public int Count { get; }\n    \
        public async Task<T> RunAsync<U>(\n        int a)\n    {\n        foreach (var b in c)\n        \
            {\n        }\n    }\n}";
    check("a.cs", sharp, "Retry:3-14 Count:6-6 RunAsync:7-13");
    let ruby = "module A\n  class B::Job < C\n    LIMIT = 1\n    def self.due?(at)\n      \
        run(at) { 1 }\n    rescue E\n      \
        2\n    end\n  end\nend";
    check("a.rb", ruby, "A:1-10 Job:2-9 LIMIT:3-3 due:4-8");
    let php = "<?php\nfinal class A extends B\n{\n    public static function make(): self\n    {\n    }\n}";
    check("a.php", php, "A:2-7 make:4-6");
    let kotlin =
        "enum class Mode { A }\nval LIMIT = 1\ninternal fun <T> List<T>.second(\n  a: Int,\n): T {\n  val b = 1\n}";
    check("a.kt", kotlin, "Mode:1-1 LIMIT:2-2 second:3-7");
    check("a.swift", "extension A {\n  @inline class func make() {\n  }\n}", "A:1-4 make:2-3");
    check("a.ex", "defmodule A.B do\n  @doc \"\"\"\n  def no\n  \"\"\"\n  defp run(a) do\n  end\nend", "B:1-7 run:5-6");
    check(
        "a.lua",
        "local function a()\nend\nM.b = function(self)\n  c()\nend\nfunction M:d() end",
        "a:1-2 b:3-5 d:6-6",
    );
    check("a.zig", "pub const Pool = struct {\n    pub fn init() Pool {\n    }\n};", "Pool:1-4 init:2-3");
    check("a.sh", "usage() {\n  echo a\n}\nusage", "usage:1-3");
    check("a.hs", "data Tree = Leaf\nsize :: Tree -> Int\nsize Leaf = 0", "Tree:1-1 size:2-2");
}

#[test]
fn odd_layouts_hide_no_definition() {
    check("a.cs", "class A\n{\n  [Fact] public int B()\n    => 1;\n  int C(int d);\n}", "A:1-6 B:3-4 C:5-5");
    check("a.rb", "class A\n  B = <<-HTML\n<p>\nHTML\nprotected\n  def c\n  end\nend", "A:1-8 B:2-2 c:6-7");
    check("a.kt", "class A {\n  init {\n    require(b) { c }\n  }\n}", "A:1-5");
    check("a.swift", "struct A {\n  init?(b: C) {\n  }\n}", "A:1-4 init:2-3");
}

#[test]
fn the_layout_agrees_with_the_grammars() {
    let samples = [
        (
            "a.c",
            "#define N 1\nstruct a {\n\tint x;\n};\nint p(void);\nstatic char *\nb(struct a *p)\n{\nout:\n\tf();\n}\n",
        ),
        ("a.c", "static struct a *find(int b)\n{\n}\nstatic const struct ops own = {\n\t.a = 1,\n};\n"),
        ("a.go", "package p\ntype A struct {\n}\nfunc (a *A) B() {\n}\n"),
        ("a.py", "X = 1\nclass A:\n  \"\"\"Doc.\n\n  class no\n  \"\"\"\n  async def b(\n    self,\n  ):\n    c = 1\n"),
        (
            "a.rs",
            "pub(crate) struct A<T>(T);\nimpl<T> B for A<T> {\n    const fn b()\n    where\n        \
            T: C,\n    {\n    }\n}",
        ),
        ("a.ts", "export const a = () => {\n  b(1);\n};\nexport class B {\n  async c(d: E): F {\n  }\n}"),
    ];
    for (file, source) in samples {
        let places = |found: Vec<Definition>| Vec::from_iter(found.into_iter().map(|own| (own.name, own.lines)));
        assert_eq!(places(by_layout(source)), places(definitions(Path::new(file), source)), "{source}");
    }
}

proptest! {
    #![proptest_config(seeded::config(2000))]

    #[test]
    fn any_layout_gives_definitions_in_order_and_within_the_file(
        source in "(class |def |fn |a|é|\\(|\\)|\\{|\\}|<|>|\n|\n |=|;|\"\"\"|/\\*|\\*/|#define |::){0,40}",
    ) {
        let found = by_layout(&source);
        prop_assert!(found.is_sorted_by_key(|own| own.lines.0));
        prop_assert!(found.iter().all(|own| own.lines.0 <= own.lines.1 && own.lines.1 <= source.lines().count()));
    }
}
