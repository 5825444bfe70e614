// Attaching files over the API, and files to attach.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";

export const TEXT_LIMIT = 200 << 10;
export const DOCUMENT_LIMIT = 20 << 20;

/** A PNG, in base64. */
export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

export const sample = (name) => readFileSync(new URL(`../documents/${name}`, import.meta.url));

/** Gives the answer whatever its status. */
export function upload(chat, name, content) {
  const form = new FormData();
  form.set("file", new Blob([content]), name);
  return chat.api.request("POST", `${chat.path}/attachments`, form);
}

export async function attach(chat, name, content = sample(name)) {
  const { status, body } = await upload(chat, name, content);
  expect(status, JSON.stringify(body)).toBe(200);
  return body;
}

export const askWith = (chat, ...attachments) => chat.ask("Look.", { attachments: attachments.map(({ id }) => id) });

/** What the model would get of an attachment. */
export const preview = async (chat, { id }) => (await chat.api.get(`${chat.path}/attachments/${id}`)).text;

/** The lines of attachments in a message, without their numbers and the frame around them. */
export const numberedLines = (text) => [...text.matchAll(/^\d+\t(.*)$/gm)].map((match) => match[1]).join("\n");

/** A sample PDF that a comment before its last lines brings to exactly `size` bytes. */
export function paddedPdf(size) {
  const pdf = sample("chromium.pdf");
  const end = pdf.lastIndexOf("startxref");
  const comment = Buffer.from(`%${"x".repeat(size - pdf.length - 2)}\n`);
  return Buffer.concat([pdf.subarray(0, end), comment, pdf.subarray(end)]);
}

/** A PDF of one page, whose content is given deflated and has Helvetica as /F and Courier as /M. */
export function pdfOf(deflated, annotations = "") {
  const named = (name) => `<< /Type /Font /Subtype /Type1 /BaseFont /${name} >>`;
  const font = `<< /Font << /F ${named("Helvetica")} /M ${named("Courier")} >> >> /Annots [${annotations}]`;
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
    `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources ${font} >>`,
    `<< /Filter /FlateDecode /Length ${deflated.length} >>\nstream\n${deflated.toString("latin1")}\nendstream`,
  ];
  let [body, places] = ["%PDF-1.4\n", ""];
  for (const [index, object] of objects.entries()) {
    places += `${String(body.length).padStart(10, "0")} 00000 n \n`;
    body += `${index + 1} 0 obj\n${object}\nendobj\n`;
  }
  const end = `xref\n0 5\n0000000000 65535 f \n${places}trailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n${body.length}\n%%EOF\n`;
  return Buffer.from(body + end, "latin1");
}

const ZIP = `
import io, json, sys, zipfile
archive = io.BytesIO()
with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
    for name, text in json.load(sys.stdin).items():
        files.writestr(name, text)
sys.stdout.buffer.write(archive.getvalue())`;

/** `parts` has each file's text by its path. */
export const zipOf = (parts) => execFileSync("python3", ["-c", ZIP], { input: JSON.stringify(parts) });

/** Each of `parts` is the content of a part's root element, by the part's name and that element's. */
export function docxOf(body, parts = {}) {
  const schema = "http://schemas.openxmlformats.org";
  const word = `${schema}/wordprocessingml/2006/main`;
  const spaces = `xmlns="${word}" xmlns:w="${word}" xmlns:m="${schema}/officeDocument/2006/math"`;
  const files = Object.entries({ "document document": `<body>${body}</body>`, ...parts }).map(([names, content]) => {
    const [part, root] = names.split(" ");
    return [`word/${part}.xml`, `<${root} ${spaces}>${content}</${root}>`];
  });
  return zipOf(Object.fromEntries(files));
}
