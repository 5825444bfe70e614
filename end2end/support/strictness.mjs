// What the strictest servers of each format refuse in a request. The scripted model refuses it too, in every test.

const NAME = /^[\w-]{1,64}$/;
const isBlank = (text) => typeof text === "string" && !text.trim();
const isThinking = (block) => /thinking$/.test(block?.type);
const textOf = (content) => (Array.isArray(content) ? content.map((part) => part.text ?? "image").join("") : content);

function isObjectJson(text) {
  try {
    return JSON.parse(text).constructor === Object;
  } catch {
    return false;
  }
}

function* ofTools(tools) {
  if (new Set(tools.map(({ name }) => name)).size < tools.length) yield "two tools have one name";
  for (const { name, schema } of tools) {
    if (!NAME.test(name)) yield `the tool name ${name} is not valid`;
    if (schema.type !== "object" || !schema.properties) yield `the schema of ${name} is not that of an object`;
    if (schema.oneOf || schema.anyOf || schema.allOf) yield `the schema of ${name} has a choice at its top`;
    if (/"pattern":"[^"]*\(\?[=!<]/.test(JSON.stringify(schema))) yield `a pattern of ${name} looks around`;
  }
}

const MAY_FOLLOW = {
  system: ["user"],
  user: ["assistant"],
  assistant: ["user", "tool"],
  tool: ["tool", "assistant"],
};

function* chat({ messages, tools = [] }) {
  yield* ofTools(tools.map(({ function: own }) => ({ name: own.name, schema: own.parameters })));
  let before = "system";
  for (const { role, content, tool_calls: calls = [] } of messages.filter((message) => message.role !== "system")) {
    if (!MAY_FOLLOW[before].includes(role)) yield `a message of the ${role} follows one of the ${before}`;
    if (isBlank(textOf(content)) && !calls.length) yield `a message of the ${role} is empty`;
    if (!calls.every(({ function: own }) => NAME.test(own.name) && isObjectJson(own.arguments))) yield "a call is not valid";
    before = role;
  }
  if (before === "assistant") yield "the history ends with the assistant";
}

function* responses({ input, tools = [] }) {
  yield* ofTools(tools.map(({ name, parameters }) => ({ name, schema: parameters })));
  const isModels = (item) => item?.role === "assistant" || ["function_call", "reasoning"].includes(item?.type);
  for (const [index, item] of input.entries()) {
    if (item.type === "reasoning" && !isModels(input[index + 1])) yield "reasoning lacks the item that follows it";
    if (item.type === "function_call" && !(NAME.test(item.name) && NAME.test(item.call_id))) yield "a call is not valid";
  }
  if (isModels(input.at(-1))) yield "the history ends with the assistant";
}

function* anthropic(body) {
  yield* ofTools((body.tools ?? []).map(({ name, input_schema }) => ({ name, schema: input_schema })));
  if (body.cache_control) yield "cache_control: Extra inputs are not permitted";
  if (JSON.stringify(body).split('"cache_control":').length > 5) yield "over four blocks have cache_control";
  for (const [index, { role, content }] of body.messages.entries()) {
    if (role !== (index % 2 ? "assistant" : "user")) yield "the roles do not alternate";
    if (!content.length || content.some((block) => isBlank(block.text))) yield "a message or a block is empty";
    if (isThinking(content.at(-1))) yield "a message ends with thinking";
    if (content.some((block) => block.type === "thinking" && !block.signature)) yield "thinking has no signature";
    for (const { id, name, input } of content.filter((block) => block.type === "tool_use")) {
      if (!NAME.test(id) || !NAME.test(name) || input?.constructor !== Object) yield "a call is not valid";
    }
  }
  if (body.messages.length % 2 === 0) yield "the history ends with the assistant";
}

/** The first fault, if there is one. */
export const strictFault = (wire, body) => ({ chat, responses, anthropic })[wire](body).next().value;
