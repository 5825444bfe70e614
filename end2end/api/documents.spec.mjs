// Documents become Markdown. ../documents has the files, their sources and the script that makes them.

import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { constants, deflateRawSync, deflateSync } from "node:zlib";
import { askWith, attach, docxOf, numberedLines, pdfOf, preview, sample, upload, zipOf } from "../support/attachments.mjs";
import { refusal } from "../support/calls.mjs";
import { expect, test } from "../support/fixtures.mjs";

const textOf = async (chat, name, content) => numberedLines(await preview(chat, await attach(chat, name, content)));
const flowing = (text) => text.replace(/\s+/g, " ");
/** Without Arabic, some of whose ligatures pdftotext turns round. */
const wordsOf = (text) => text.normalize("NFKC").match(/[^\P{L}\p{Script=Arabic}]+/gu).sort();

const SOURCE = sample("report.html").toString();
const paragraphsOf = (html) => [...html.matchAll(/^ *<p\b[^>]*>(.*)<\/p>/gm)].map((match) => match[1].replace(/<.*?>/g, ""));
const HEADINGS = ["# Harbour ferry report", "## Tasks", "### Order of boarding", "## Fleet", "## Two crossings", "## Notices"];
const TABLE = `This paragraph comes before the table.

| Vessel | Seats | Remark |
| --- | --- | --- |
| Heron | 120 | In service |
| Otter |  | Being measured |
| Both tugs |  | Leased |
| Curlew | 85 | Waits in the dry dock for a new propeller shaft from the foundry |
| Pike | 40 | Summer |
|  | 25 | Winter |
| Swift |  |  |
| Tern | 60 inside 15 on deck | Sold |

This paragraph comes after the table.`;

for (const name of ["chromium.pdf", "libreoffice.pdf", "libreoffice.docx", "pandoc.docx"]) {
  test(`${name} keeps its headings, lists, table, columns and scripts`, async ({ chat, model }) => {
    await askWith(chat, await attach(chat, name));
    const text = numberedLines(model.last.prompt);
    expect.soft(text.match(/^#+ .*/gm)).toEqual(HEADINGS);
    expect.soft(text).toMatch(/^- Paint the hull\n+- Inspect the engine\n+ +- Change the oil\n+ +- Flush the filter\n+- Replace/m);
    expect.soft(text).toMatch(/^1\. Bicycles\n+2\. Cars\n+3\. Lorries$/m);
    expect.soft(text.replaceAll("<br>", " ")).toContain(TABLE);
    const [opening, , , ...rest] = paragraphsOf(SOURCE);
    expect.soft(flowing(text)).toContain(opening);
    expect.soft(flowing(text)).toContain(rest.slice(0, 4).join(" "));
    for (const notice of rest.slice(4)) expect.soft(flowing(text)).toContain(notice);
  });
}

test("a paper set by TeX keeps its headings, list and table", async ({ chat }) => {
  const text = await textOf(chat, "pandoc.pdf");
  expect.soft(text.match(/(?<=^#+ ).*/gm)).toEqual(["1 Tides and timetables", "1.1 Method", "1.2 Findings", "2 Figures"]);
  expect.soft(text).toMatch(/^- Spring tides\n+- Neap tides$/m);
  expect.soft(flowing(text)).toContain("The first difficulty is that high water comes about fifty minutes later");
  expect.soft(text).toContain("| Tide | Minutes | Crossings |\n| --- | --- | --- |\n| Slack | 11 | 940 |\n| Flood |  | 12 |");
});

for (const name of ["chromium.pdf", "libreoffice.pdf", "pandoc.pdf"]) {
  test(`each page of ${name} is marked, and has the words that pdftotext finds`, async ({ chat }) => {
    const theirs = execFileSync("pdftotext", ["-", "-"], { input: sample(name), encoding: "utf8" }).split("\f").slice(0, -1);
    const text = await textOf(chat, name);
    expect(text.match(/^\[Page \d+\]$/gm)).toEqual(["[Page 1]", "[Page 2]"]);
    expect(text.split(/^\[Page \d+\]$/m).slice(1).map(wordsOf)).toEqual(theirs.map(wordsOf));
  });
}

test("a document is known by its bytes, whatever its name", async ({ chat }) => {
  const names = { "A.PDF": "pandoc.pdf", download: "pandoc.pdf", "A.DOCX": "pandoc.docx", "a.txt": "libreoffice.docx", b: "pandoc.docx" };
  for (const [name, original] of Object.entries(names)) {
    expect(await textOf(chat, name, sample(original)), name).toBe(await textOf(chat, original));
  }
});

test("user and model both learn which page is a scan", async ({ chat, model }) => {
  const attachment = await attach(chat, "partly-scanned.pdf");
  expect(attachment.note).toBe("No text (blank, or a scan) on page 2.");
  await askWith(chat, attachment);
  expect(model.last.prompt).toContain(attachment.note);
  expect(numberedLines(model.last.prompt)).toMatch(/Tides and timetables.*\[Page 2\]\s+\[This page has no text/s);
});

for (const name of ["no-editing.pdf", "sideways.pdf"]) {
  test(`${name} reads as its original does`, async ({ chat }) => {
    expect(await textOf(chat, name)).toBe(await textOf(chat, "pandoc.pdf"));
  });
}

test("lines that are shown with a quote operator are kept", async ({ chat }) => {
  const pdf = pdfOf(deflateSync(`BT /F 12 Tf 14 TL 72 720 Td (one) Tj (two)' 0 0 (three)" ET`));
  expect(await textOf(chat, "a.pdf", pdf)).toContain("one\ntwo\nthree");
});

/** Made by repeating one block, as compressing that much would take long. */
function deflatedSpaces(megabytes) {
  const block = deflateRawSync(Buffer.alloc(1_000_000, " "), { finishFlush: constants.Z_FULL_FLUSH });
  return Buffer.concat([Buffer.from([0x78, 0x9c]), ...Array(megabytes).fill(block), deflateRawSync("")]);
}

const firstHalf = (name) => sample(name).subarray(0, sample(name).length / 2);
const UNREADABLE = {
  "scan.pdf": [() => sample("scan.pdf"), /scan/],
  "password.pdf": [() => sample("password.pdf"), /password/],
  "password.docx": [() => Buffer.concat([Buffer.from("d0cf11e0a1b11ae1", "hex"), Buffer.alloc(600)]), /password/],
  "cut.pdf": [() => firstHalf("chromium.pdf"), /damaged/],
  "cut.docx": [() => firstHalf("pandoc.docx"), /damaged/],
  "error-page.pdf": [() => "<html>Sign in first</html>", /no PDF/],
  "archive.docx": [() => zipOf({ "a.txt": "a" }), /no DOCX/],
  "blank.docx": [() => docxOf("<p/>"), /no text/],
  "inflating.docx": [() => docxOf(" ".repeat(135_000_000)), /inflates/],
  "inflating.pdf": [() => pdfOf(deflatedSpaces(2000)), /inflates|memory/],
  "nested.docx": [() => docxOf("<p>".repeat(200_000) + "</p>".repeat(200_000)), /damaged|no text/],
};

for (const [name, [content, cause]] of Object.entries(UNREADABLE)) {
  test(`${name} is refused with the cause`, async ({ chat }) => {
    const message = new RegExp(`^${name} cannot be read: .*(${cause.source})`);
    expect(await upload(chat, name, content())).toMatchObject(refusal(422, "unreadable_file", message));
  });
}

test("a document is read by a child with limits, whose death costs only that upload", async ({ server, chat }) => {
  const tasks = `/proc/${server.process.pid}/task`;
  const read = (path) => {
    try {
      return readFileSync(path, "utf8");
    } catch {
      // The thread or the process has ended.
      return "";
    }
  };
  const children = () => readdirSync(tasks).flatMap((task) => read(`${tasks}/${task}/children`).match(/\d+/g) ?? []);
  const isLimited = (id) => /cpu time +\d+.*data size +\d+/s.test(read(`/proc/${id}/limits`));
  const answer = upload(chat, "slow.docx", docxOf("<p><r><t>a</t></r></p>".repeat(450_000)));
  let child;
  await expect.poll(() => (child = children().find(isLimited)), { intervals: [5] }).toBeTruthy();
  process.kill(Number(child), "SIGKILL");
  expect(await answer).toMatchObject(refusal(422, "unreadable_file", /^slow\.docx .*memory/));
  expect(await textOf(chat, "pandoc.docx")).toContain("Harbour");
});
