// What a reader would take from a document is in its text, or is said to be left out.

import { readFileSync } from "node:fs";
import { deflateSync } from "node:zlib";
import { attach, docxOf, numberedLines, pdfOf, preview, sample, zipOf } from "../support/attachments.mjs";
import { expect, test } from "../support/fixtures.mjs";
import { edit, play, read } from "../support/steps.mjs";

async function attached(chat, name, content) {
  const attachment = await attach(chat, name, content);
  return { text: numberedLines(await preview(chat, attachment)), note: attachment.note };
}

/** Each piece is `[x, y, text, size, font]`, and they are drawn in the order given. */
function drawn(pieces, { strokes = "", annotations } = {}) {
  const show = ([x, y, text, size = 10, font = "F"]) => `BT /${font} ${size} Tf ${x} ${y} Td (${text}) Tj ET`;
  return pdfOf(deflateSync(`${pieces.map(show).join("\n")}\n${strokes}`), annotations);
}

const ROWS = [
  ["Name", "Duty", "Pay"],
  ["Alder", "steers the ferry over the river", "300.00"],
  ["Birch", "sells the tickets on the quay", "200.00"],
  ["Cedar", "keeps the engine in good order", ""],
  ["Damson", "counts the cars and the lorries", "50.00"],
  ["Elm", "paints whatever does not move", "5.00"],
];
const CELLS = ROWS.map((row, at) => row.map((text, column) => [[72, 200, 450][column], 700 - 12 * at, text]));
const ORDERS = {
  "from the right": CELLS.flatMap((row) => row.toReversed()),
  "from the bottom": CELLS.toReversed().flat(),
  "column by column": [0, 1, 2].flatMap((column) => CELLS.map((row) => row[column])),
  "in no order": CELLS.flat().map((_, at, all) => all[(at * 7) % all.length]),
};

for (const [order, cells] of Object.entries(ORDERS)) {
  test(`a table that is drawn ${order} keeps its rows`, async ({ chat }) => {
    const { text } = await attached(chat, "a.pdf", drawn(cells));
    const lines = text.split("\n").filter((line) => line.startsWith("|") && !line.includes("---"));
    expect(lines).toEqual(ROWS.map((row) => `| ${row.join(" | ")} |`));
  });
}

test("a power, a fraction, indented code and text that is struck twice read as they look", async ({ chat }) => {
  const formula = [[72, 700, "10"], [83.2, 704, "6", 7], [90, 700, "="], [100, 706, "a + b"], [109, 693, "2"]];
  const code = [[72, 650, "def main\\(\\):", 10, "M"], [96, 638, "return lines", 10, "M"]];
  const bold = [[72, 600, "Total"], [72.3, 600, "Total"]];
  const { text } = await attached(chat, "a.pdf", drawn([...formula, ...code, ...bold], { strokes: "100 702.5 m 122.5 702.5 l S" }));
  expect(text).toBe("[Page 1]\n\n10^6 = (a + b)/2\n\n```\ndef main():\n    return lines\n```\n\nTotal\n");
});

test("a filled form has each value beside its label, and its comments", async ({ chat }) => {
  const annotations = `<< /Subtype /Widget /FT /Tx /V (Quince) /Rect [110 695 300 712] >>
    << /Subtype /Widget /FT /Btn /AS /Yes /Rect [72 658 82 668] >>
    << /Subtype /Text /Contents (Ask again.) /Rect [0 0 9 9] >>`;
  const { text } = await attached(chat, "a.pdf", drawn([[72, 700, "Name:"], [88, 660, "Agreed"]], { annotations }));
  expect(text).toMatch(/Name: \[Quince\]\s+\[x\] Agreed\s+\[Comment: Ask again\.\]/);
});

const paragraph = (text, look = "") => `<p><pPr>${look}</pPr><r><t>${text}</t></r></p>`;

test("a DOCX keeps its headings' numbers, its formulas, header and comments", async ({ chat }) => {
  const level = (at, mark) => `<lvl w:ilvl="${at}"><start w:val="7"/><numFmt w:val="decimal"/><lvlText w:val="${mark}"/></lvl>`;
  const style = (at) => `<style w:type="paragraph" w:styleId="H${at}"><name w:val="heading ${at + 1}"/>
    <pPr><numPr><ilvl w:val="${at}"/><numId w:val="1"/></numPr><outlineLvl w:val="${at}"/></pPr></style>`;
  const body = `${paragraph("Scope", '<pStyle w:val="H0"/>')}${paragraph("Retries", '<pStyle w:val="H1"/>')}
    <p><commentRangeStart w:id="1"/><r><t>max_wait</t></r><commentRangeEnd w:id="1"/><r><w:commentReference w:id="1"/></r></p>
    <p><m:oMath><m:f><m:num><m:r><m:t>a</m:t></m:r></m:num><m:den><m:r><m:t>b</m:t></m:r></m:den></m:f></m:oMath></p>`;
  const parts = {
    "numbering numbering": `<abstractNum w:abstractNumId="0">${level(0, "%1.")}${level(1, "%1.%2")}</abstractNum>
      <num w:numId="1"><abstractNumId w:val="0"/></num>`,
    "styles styles": style(0) + style(1),
    "header1 hdr": paragraph("Superseded"),
    "comments comments": `<comment w:id="1" w:author="Reviewer">${paragraph("Too long.")}</comment>`,
  };
  const { text } = await attached(chat, "a.docx", docxOf(body, parts));
  expect(text.split("\n\n")).toEqual([
    "[Header: Superseded]",
    "# 7. Scope",
    "## 7.7 Retries",
    "max_wait",
    String.raw`$\frac{a}{b}$`,
    "[Comment by Reviewer on “max_wait”: Too long.]",
  ]);
});

const SCHEMA = "http://schemas.openxmlformats.org";
const LINKS = `${SCHEMA}/officeDocument/2006/relationships`;
const links = (...targets) =>
  `<Relationships xmlns="${SCHEMA}/package/2006/relationships">${targets
    .map(([type, target], at) => `<Relationship Id="r${at}" Type="${LINKS}/${type}" Target="${target}"/>`)
    .join("")}</Relationships>`;

test("a workbook gives its values, and names what it leaves out", async ({ chat }) => {
  const spaces = `xmlns="${SCHEMA}/spreadsheetml/2006/main" xmlns:r="${LINKS}"`;
  const sheet = (cells) => `<worksheet ${spaces}><sheetData><row r="1">${cells}</row></sheetData></worksheet>`;
  const workbook = zipOf({
    "_rels/.rels": links(["officeDocument", "xl/workbook.xml"]),
    "xl/workbook.xml": `<workbook ${spaces}><sheets><sheet name="Pay" sheetId="1" r:id="r0"/>
      <sheet name="Old" sheetId="2" state="hidden" r:id="r1"/></sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": links(["worksheet", "worksheets/sheet1.xml"], ["worksheet", "worksheets/sheet2.xml"]),
    "xl/worksheets/sheet1.xml": sheet('<c r="A1" t="inlineStr"><is><t>Sum</t></is></c><c r="B1"><f>1+2</f><v>3</v></c>'),
    "xl/worksheets/sheet2.xml": sheet('<c r="A1"><v>9</v></c>'),
  });
  const { text, note } = await attached(chat, "a.xlsx", workbook);
  expect(text).toContain("| Sum | 3 |");
  expect(note).toBe("Hidden sheets are left out: Old. Cells show their values, and not their formulas.");
});

test("slides are numbered in the order in which they are shown", async ({ chat }) => {
  const spaces = `xmlns="${SCHEMA}/presentationml/2006/main" xmlns:a="${SCHEMA}/drawingml/2006/main" xmlns:r="${LINKS}"`;
  const slide = (text) =>
    `<sld ${spaces}><cSld><spTree><sp><txBody><a:p><a:r><a:t>${text}</a:t></a:r></a:p></txBody></sp></spTree></cSld></sld>`;
  const slides = zipOf({
    "_rels/.rels": links(["officeDocument", "ppt/presentation.xml"]),
    "ppt/presentation.xml": `<presentation ${spaces}><sldIdLst><sldId r:id="r1"/><sldId r:id="r0"/></sldIdLst></presentation>`,
    "ppt/_rels/presentation.xml.rels": links(["slide", "slides/slide1.xml"], ["slide", "slides/slide2.xml"]),
    "ppt/slides/slide1.xml": slide("Last"),
    "ppt/slides/slide2.xml": slide("First"),
  });
  expect((await attached(chat, "a.pptx", slides)).text).toBe("[Slide 1]\n\nFirst\n\n[Slide 2]\n\nLast");
});

const PLOT = { output_type: "display_data", data: { "image/png": "iVBORw0K".repeat(50_000) } };
const FAILURE = { output_type: "error", traceback: ["\x1b[31mKeyError\x1b[0m"] };
const notebook = (source) => JSON.stringify({ cells: [{ cell_type: "code", source, outputs: [PLOT, FAILURE] }] }, null, 1);
const NOTEBOOK = notebook(['name = "quince"\n', "plot(name)"]);

test("a notebook gives its cells and their text output, and can be edited by them", async ({ server, api, chat }) => {
  const { text, note } = await attached(chat, "a.ipynb", NOTEBOOK);
  const cell = '[Cell 1: code]\n```\nname = "quince"\nplot(name)\n```';
  expect(text).toBe(`${cell}\n\n[Output: image/png, left out]\n\n[Output]\n\`\`\`\nKeyError\n\`\`\``);
  expect(note).toContain("left out, 1 in all");

  server.write("a.ipynb", NOTEBOOK);
  await api.setRules({ allow: ["Write"] });
  await play(chat, read("a.ipynb"), edit("a.ipynb", '"quince"\nplot', '"medlar"\nshow()\nplot'));
  expect(readFileSync(`${server.workspace}/a.ipynb`, "utf8")).toBe(notebook(['name = "medlar"\n', "show()\n", "plot(name)"]));
});

test("Read, Grep, the code pane and citations see in the workspace what an attachment gives", async ({ server, api, chat }) => {
  const files = {
    "a.pdf": [sample("pandoc.pdf"), "Neap tides"],
    "a.docx": [sample("pandoc.docx"), "Flush the filter"],
    "a.ipynb": [NOTEBOOK, 'name = "quince"'],
    "a.csv": [Buffer.from("Kunde;Betrag\r\nM\xfcller;12,50 \x80\r\n", "latin1"), "Müller;12,50 €"],
    "a.c": [Buffer.from("2f2f20bcc6cbe3b6a9b5a5b5c4d7dcbdf0b6eea3acb0fcbaaccbb0b7d1bacdd4cbb7d10a", "hex"), "订单的总金额"],
  };
  for (const [name, [content, words]] of Object.entries(files)) {
    server.write(name, content);
    const lines = (await attached(chat, name, content)).text.split("\n");
    const number = lines.findIndex((line) => line.includes(words)) + 1;
    const grep = { calls: [{ name: "Grep", arguments: { pattern: words } }] };
    const [reading, search] = (await play(chat, read(name), grep, `See ./${name}:${number}.`)).tools;
    expect(numberedLines(reading.result), name).toBe(lines.join("\n"));
    expect(search.result).toBe(`${name}:${number}:${lines[number - 1]}\n`);
    expect((await api.get(`${chat.path}/file?path=${name}`)).total_lines).toBe(lines.length);
    expect((await api.get(`${chat.path}/citations`)).citations.at(-1)).toMatchObject({ path: name, state: "unchanged" });
  }
});

test("Grep says which documents it did not search", async ({ server, chat }) => {
  server.write("scan.pdf", sample("scan.pdf"));
  const { tools } = await play(chat, { calls: [{ name: "Grep", arguments: { pattern: "ferry" } }] });
  expect(tools[0].result).toContain("Not searched: 1 document, such as scan.pdf");
});

test("Edit and Write leave a notebook or a document whole", async ({ server, api, chat, model }) => {
  const cells = [["a = 1\n", "b = 2"], "c = 3"].map((source) => ({ cell_type: "code", source }));
  server.write("a.ipynb", JSON.stringify({ cells }, null, 1));
  server.write("a.docx", sample("pandoc.docx"));
  await api.setRules({ allow: ["Write"] });
  await play(chat, edit("a.ipynb", "c = 3", "c = 3\nd = 4"));
  expect(JSON.parse(server.read("a.ipynb")).cells[1].source).toBe("c = 3\nd = 4");
  model.script({ calls: ["a.ipynb", "a.docx"].map((path) => ({ name: "Write", arguments: { path, content: "Text" } })) });
  expect((await chat.ask()).tools.map(({ status }) => status)).toEqual(["error", "error"]);
});
