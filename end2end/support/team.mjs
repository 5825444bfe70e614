// Users besides the owner, and what they leave on a server.

import { Client } from "./client.mjs";

export const PASSWORD = "correct horse battery";

/** Adds a user, and gives a client that holds an API token of theirs. */
export async function addUser(server, name, role = "member") {
  await server.api.post("/ui/users", { name, role, password: PASSWORD });
  const { secret } = await server.api.post("/ui/tokens", { user: name });
  return new Client(server, secret);
}

/** Sends the sign-in form, and gives the answer with the `cookie` that a browser would send back. */
export async function submitLogin(client, fields, headers) {
  const form = new URLSearchParams({ password: PASSWORD, ...fields }).toString();
  const type = { "content-type": "application/x-www-form-urlencoded" };
  const answer = await client.request("POST", "/login", form, { ...type, ...headers });
  return { ...answer, cookie: answer.headers.get("set-cookie")?.split(";")[0] };
}

export const share = (chat, shared = true) => chat.api.put(`${chat.path}/sharing`, { shared });

/** Fills in the sign-in page that a Tab shows. */
export async function signInAs(tab, name, password = PASSWORD) {
  await tab.page.getByLabel("Name", { exact: true }).fill(name);
  await tab.page.getByLabel("Password").fill(password);
  await tab.button("Sign in").click();
}
