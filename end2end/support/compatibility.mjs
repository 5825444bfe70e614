// Finds what would break a client that was written against an earlier OpenAPI description.

const METHODS = ["get", "put", "post", "delete", "patch", "head", "options"];

function resolved(description, node) {
  if (!node.$ref) return node;
  let target = description;
  for (const key of node.$ref.split("/").slice(1)) target = target[key];
  return resolved(description, target);
}

function merged(first, second) {
  return {
    ...first,
    ...second,
    properties: { ...first.properties, ...second.properties },
    required: [...(first.required ?? []), ...(second.required ?? [])],
  };
}

/**
 * Gives the forms that a schema permits, each with one type and at most one `value` of an enum. This leaves no trace of
 * how the schema was spelled: by a reference or inline, in parts or whole, with `oneOf` or with a list of types.
 */
function formsOf(description, schema) {
  const { allOf = [], oneOf, anyOf, type, enum: values, ...rest } = resolved(description, schema);
  const factors = allOf.map((part) => formsOf(description, part));
  const choices = oneOf ?? anyOf;
  if (choices) factors.push(choices.flatMap((choice) => formsOf(description, choice)));
  if (type) factors.push([type].flat().map((name) => ({ type: name })));
  if (values) factors.push(values.map((value) => ({ value })));
  let forms = [merged(rest, {})];
  for (const factor of factors) forms = forms.flatMap((form) => factor.map((part) => merged(form, part)));
  return forms;
}

/** Compares the schemas of one direction: a request's may only widen, and a response's must keep its promises. */
class Shapes {
  /** The pairs that are being compared, so that a schema which contains itself comes to an end. */
  #open = new Set();

  constructor(released, current, { isRequest }) {
    Object.assign(this, { released, current, isRequest });
  }

  breaks(place, before, now) {
    if (!before) return [];
    if (!now) return [`${place} is gone`];
    const pair = JSON.stringify([before, now]);
    if (this.#open.has(pair)) return [];
    this.#open.add(pair);
    const formsBefore = formsOf(this.released, before);
    const formsNow = formsOf(this.current, now);
    const found = formsBefore.flatMap((form) => this.#againstClosest(place, form, formsNow));
    this.#open.delete(pair);
    if (found.length > 0 || this.isRequest) return found;
    const types = formsBefore.map((form) => form.type);
    if (types.includes(undefined)) return [];
    const foreign = formsNow.filter((form) => !types.includes(form.type));
    return foreign.map((form) => `${place} may now be of type ${form.type ?? "any"}`);
  }

  #againstClosest(place, before, formsNow) {
    const sameType = formsNow.filter((form) => form.type === before.type);
    if (sameType.length === 0) return [`${place} is no longer of type ${before.type ?? "any"}`];
    const outcomes = sameType.map((now) => this.#formBreaks(place, before, now));
    return outcomes.sort((first, second) => first.length - second.length)[0];
  }

  #formBreaks(place, before, now) {
    if (before.type === "null") return [];
    const found = [];
    if ("value" in before && "value" in now && before.value !== now.value) {
      found.push(`${place} has lost the value ${before.value}`);
    }
    if (before.format && before.format !== now.format) found.push(`${place} is no longer of format ${before.format}`);
    for (const [name, schema] of Object.entries(before.properties)) {
      found.push(...this.breaks(`${place}.${name}`, schema, now.properties[name]));
    }
    for (const [index, schema] of (before.prefixItems ?? []).entries()) {
      found.push(...this.breaks(`${place}[${index}]`, schema, now.prefixItems?.[index]));
    }
    found.push(...this.breaks(`${place}[]`, before.items, now.items));
    found.push(...this.breaks(`${place}.*`, before.additionalProperties, now.additionalProperties));
    found.push(...(this.isRequest ? newDemands(place, before, now) : lostPromises(place, before, now)));
    return found;
  }
}

function newDemands(place, before, now) {
  const names = now.required.filter((name) => !before.required.includes(name));
  const found = names.map((name) => `${place}.${name} is newly required`);
  if ("value" in now && !("value" in before)) found.push(`${place} now takes only certain values`);
  if (now.minimum > (before.minimum ?? -Infinity)) found.push(`${place} has a higher minimum`);
  if (now.maximum < (before.maximum ?? Infinity)) found.push(`${place} has a lower maximum`);
  return found;
}

function lostPromises(place, before, now) {
  const names = before.required.filter((name) => name in now.properties && !now.required.includes(name));
  return names.map((name) => `${place}.${name} may now be absent`);
}

function contentBreaks(shapes, place, before, now) {
  const found = [];
  for (const [type, media] of Object.entries(before.content ?? {})) {
    if (now.content?.[type]) found.push(...shapes.breaks(place, media.schema, now.content[type].schema));
    else found.push(`${place} as ${type} is gone`);
  }
  return found;
}

/** Gives an operation with its path's parameters, all as the fields of one object, which is compared like a body. */
function operationOf(description, path, method) {
  const item = description.paths[path];
  if (!item?.[method]) return undefined;
  const parameters = { type: "object", properties: {}, required: [] };
  for (const node of [...(item.parameters ?? []), ...(item[method].parameters ?? [])]) {
    const parameter = resolved(description, node);
    const name = `${parameter.in}.${parameter.name}`;
    parameters.properties[name] = parameter.schema;
    if (parameter.required) parameters.required.push(name);
  }
  const body = resolved(description, item[method].requestBody ?? {});
  return { parameters, body, responses: item[method].responses };
}

function operationBreaks(released, current, path, method) {
  const route = `${method.toUpperCase()} ${path}`;
  const before = operationOf(released, path, method);
  const now = operationOf(current, path, method);
  if (!before) return [];
  if (!now) return [`${route} is gone`];

  const requests = new Shapes(released, current, { isRequest: true });
  const found = requests.breaks(`${route} parameters`, before.parameters, now.parameters);
  found.push(...contentBreaks(requests, `${route} request`, before.body, now.body));
  if (now.body.required && !before.body.required) found.push(`${route} request is newly required`);

  const responses = new Shapes(released, current, { isRequest: false });
  for (const [status, response] of Object.entries(before.responses)) {
    const place = `${route} response ${status}`;
    const kept = now.responses[status];
    if (kept) found.push(...contentBreaks(responses, place, resolved(released, response), resolved(current, kept)));
    else found.push(`${place} is gone`);
  }
  return found;
}

/** Gives a sentence for each thing in `released` that `current` has removed, retyped or made harder to call. */
export function breakingChanges(released, current) {
  const found = [];
  for (const path of Object.keys(released.paths)) {
    for (const method of METHODS) found.push(...operationBreaks(released, current, path, method));
  }
  return [...new Set(found)];
}
