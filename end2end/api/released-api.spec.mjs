// A client that was written against the first release's description of the routes still works.

import { breakingChanges } from "../support/compatibility.mjs";
import { expect, test } from "../support/fixtures.mjs";
import { releasedJson } from "../support/released.mjs";

const released = releasedJson("openapi.json");

test("the server still describes all that was released", async ({ api }) => {
  expect(breakingChanges(released, await api.get("/openapi.json"))).toEqual([]);
});

const TURNS = "POST /ui/conversations/{id}/turns";

/** Each `change` is made to a copy of the released description, and `found` is among what must then be reported. */
const BREAKING = {
  "a removed route": {
    change: ({ paths }) => delete paths["/ui/search"],
    found: "GET /ui/search is gone",
  },
  "a removed parameter": {
    change: ({ paths }) => paths["/ui/search"].get.parameters.pop(),
    found: "GET /ui/search parameters.query.q is gone",
  },
  "a removed status": {
    change: ({ paths }) => delete paths["/ui/search"].get.responses[200],
    found: "GET /ui/search response 200 is gone",
  },
  "a removed content type": {
    change: ({ paths }) => delete paths["/metrics"].get.responses[200].content["text/plain"],
    found: "GET /metrics response 200 as text/plain is gone",
  },
  "a retyped field": {
    change: ({ schemas }) => (schemas.TurnResponse.properties.turn_id.type = "integer"),
    found: `${TURNS} response 200.turn_id is no longer of type string`,
  },
  "a response field that may now be null": {
    change: ({ schemas }) => (schemas.TurnResponse.properties.turn_id.type = ["string", "null"]),
    found: `${TURNS} response 200.turn_id may now be of type null`,
  },
  "a response field that may now be absent": {
    change: ({ schemas }) => delete schemas.TurnResponse.required,
    found: `${TURNS} response 200.turn_id may now be absent`,
  },
  "a field removed from one kind of item": {
    change: ({ schemas }) => delete schemas.ToolCall.properties.output,
    found: "GET /ui/conversations/{id}/snapshot response 200.items[].output is gone",
  },
  "a removed enum value": {
    change: ({ schemas }) => (schemas.Mode.enum = ["work"]),
    found: "POST /ui/conversations request.mode has lost the value ask",
  },
  "a newly required request field": {
    change: ({ schemas }) => (schemas.TurnParams.required = ["text"]),
    found: `${TURNS} request.text is newly required`,
  },
};

function breaksAfter(change) {
  const changed = structuredClone(released);
  change({ paths: changed.paths, schemas: changed.components.schemas });
  return breakingChanges(released, changed);
}

for (const [name, { change, found }] of Object.entries(BREAKING)) {
  test(`the comparison reports ${name}`, () => {
    expect(breaksAfter(change)).toContain(found);
  });
}

test("the comparison lets schemas be spelled differently, and lets things be added", () => {
  const found = breaksAfter(({ paths, schemas }) => {
    const reference = { $ref: "#/components/schemas/Identifier" };
    schemas.Identifier = { type: "string", description: "A new name for a string." };
    schemas.TurnResponse.properties.turn_id = reference;
    schemas.TurnParams.properties.idempotency_key = { oneOf: [{ type: "null" }, reference] };
    schemas.TurnParams.properties.added = { type: "boolean" };
    schemas.TurnResponse.properties.added = { type: "boolean" };
    schemas.TurnResponse.required.push("added");
    schemas.Mode.enum.push("added");
    paths["/ui/added"] = paths["/ui/search"];
  });
  expect(found).toEqual([]);
});
