// A figure is drawn as it is written, or is refused with the reason.

import { expect, test } from "../support/fixtures.mjs";

const draw = async (api, notation, source) => (await api.post("/ui/render", { figures: [{ notation, source }] })).figures[0];

test("DOT's arrows point where they are told to, and its labels and colours stay", async ({ api }) => {
  /** For each arrowhead of the edge from a down to b, which of the two it is nearer. */
  const heads = async (look) => {
    const { markup } = await draw(api, "dot", `digraph { a -> b [${look}] }`);
    const edge = /class="edge">.*?<\/g>/s.exec(markup)?.[0] ?? "";
    return [...edge.matchAll(/<polygon.*? points="[\d.]+,(-[\d.]+)/g)].map(([, y]) => (y < -54 ? "a" : "b")).sort();
  };
  const expected = { "": ["b"], "dir=back": ["a"], "dir=both": ["a", "b"], "dir=none": [], "style=invis": [] };
  for (const [look, ends] of Object.entries(expected)) expect(await heads(look), look).toEqual(ends);
  const source = 'digraph { label="Title"; bgcolor=black; subgraph cluster_a { label="Group"; a [fontcolor=red] } }';
  const { markup } = await draw(api, "dot", source);
  for (const part of [">Title<", ">Group<", 'fill="red">a<', '<polygon fill="black"']) expect(markup).toContain(part);
});

test("angle brackets in a Mermaid label are text, and in an arrow are an arrow", async ({ api }) => {
  for (const source of [
    'flowchart LR\n A["Vec<T> & co"] <--> B["<b>b</b><br>c"]',
    "sequenceDiagram\n A<<->>B: Vec<T>",
    "classDiagram\n A <|-- B : Vec<T>",
    'erDiagram\n A ||--o{ B : "Vec<T>"',
  ]) {
    const words = (await draw(api, "mermaid", source)).markup.replace(/<.*?>/gs, "");
    expect(words, source).toContain("Vec&lt;T&gt;");
    expect(words, source).not.toMatch(/&lt;\/?b/);
  }
});

test("a percent sign hides no part of a formula", async ({ api }) => {
  expect((await draw(api, "inline_math", "50% + z")).markup).toContain(">z<");
  expect((await draw(api, "math", "x % A note.\n+ z")).markup).toMatch(/^[^A]*>z</);
});

test("what cannot be drawn says why, in a reader's words", async ({ server, api }) => {
  server.write("a.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>');
  for (const [notation, source, error] of [
    ["dot", `digraph { a [image="${server.workspace}/a.svg"] }`, "A graph cannot load images."],
    ["dot", "digraph { a }\ndigraph { b }", "Each graph needs a block of its own."],
    ["dot", "digraph { a [label=<<b>x>] }", expect.stringContaining("mismatched tag")],
    ["mermaid", "zenuml\n A->B: hi", "This kind of diagram is not drawn here."],
  ]) {
    expect(await draw(api, notation, source), source).toEqual({ error });
  }
});
