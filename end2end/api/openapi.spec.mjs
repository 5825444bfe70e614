// The description of the routes. To refresh the copy: codumentor openapi > docs/openapi.json

import { readFileSync } from "node:fs";
import { expect, test } from "../support/fixtures.mjs";

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const kept = () => JSON.parse(read("docs/openapi.json"));

test("docs/openapi.json is what the executable prints and serves", async ({ server, api }) => {
  const printed = JSON.parse((await server.run(["openapi"])).stdout);
  expect(kept(), "run `codumentor openapi > docs/openapi.json`").toEqual(printed);
  expect(await api.get("/openapi.json")).toEqual(printed);
});

test("each operation has a summary and an id of its own, and each reference a schema", () => {
  const { paths, components } = kept();
  const operations = Object.values(paths).flatMap((item) => Object.values(item).filter((each) => each.responses));
  expect(operations.filter(({ summary }) => !summary)).toEqual([]);
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);
  const names = [...read("docs/openapi.json").matchAll(/#\/components\/schemas\/([^"]+)/g)].map(([, name]) => name);
  expect(names.filter((name) => !(name in components.schemas))).toEqual([]);
});

test("docs/api.md has every type of event", () => {
  const types = [...read("crates/protocol/src/event.rs").matchAll(/rename = "([\w.]+)"/g)].map(([, type]) => type);
  expect(types).toContain("turn.started");
  expect(types.filter((type) => !read("docs/api.md").includes(`| \`${type}\` |`))).toEqual([]);
});
