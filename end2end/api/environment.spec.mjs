// Which of the server's environment variables a command gets. What a command prints goes to the model's provider.

import { askingCall, runCall } from "../support/calls.mjs";
import { TOKEN, expect, shell, test } from "../support/fixtures.mjs";

/** Every value holds this, so that a leak is found under whatever name it comes. */
const SECRET = "made-up-secret";
const SECRETS = {
  AWS_SECRET_ACCESS_KEY: `${SECRET}-aws`,
  GITHUB_TOKEN: `${SECRET}-github`,
  DATABASE_URL: `postgres://database.example.invalid/${SECRET}`,
  INNOCENT_NAME: `${SECRET}-under-an-unknown-name`,
};
// The model is on loopback, which is never reached through a proxy, so nothing connects to these addresses.
const EVERYDAY = {
  LC_ALL: "C.UTF-8",
  CARGO_HOME: "/opt/made-up/cargo",
  JAVA_HOME: "/opt/made-up/java",
  VIRTUAL_ENV: "/opt/made-up/venv",
  HTTPS_PROXY: "http://proxy.example.invalid:3128",
};
const LOGINS = {
  HTTPS_PROXY: `http://user:${SECRET}@proxy.example.invalid:3128`,
  PIP_INDEX_URL: `https://user:${SECRET}@index.example.invalid/simple`,
};
const RULES = { allow: ["Shell"] };

const PLACES = {
  "in the sandbox": {},
  "outside the sandbox": { unsandboxed: true },
  "with the sandbox off": { sandbox: { enabled: false } },
};

/** Gives the variables that `env` prints, by name. */
async function environmentOf(server, { unsandboxed } = {}) {
  const chat = await server.api.chat();
  let completion;
  if (unsandboxed) {
    const asking = await askingCall(chat, shell("env", { unsandboxed }));
    completion = await asking.answer("allow_once");
  } else {
    completion = await runCall(chat, shell("env"));
  }
  expect(completion.status).toBe("success");
  const lines = [...completion.result.matchAll(/^(\w+)=(.*)$/gm)];
  return Object.fromEntries(lines.map(([, name, value]) => [name, value]));
}

const namesHolding = (environment, text) => Object.keys(environment).filter((name) => environment[name].includes(text));

for (const [name, place] of Object.entries(PLACES)) {
  test.describe(name, () => {
    const options = { rules: RULES, config: { sandbox: place.sandbox } };
    const isConfined = !place.unsandboxed && !place.sandbox;
    const ownProxy = isConfined ? { HTTPS_PROXY: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/) } : {};

    test("a command gets what tools need, and none of the secrets", async ({ launch }) => {
      const server = await launch({ ...options, env: { ...SECRETS, ...EVERYDAY } });
      const environment = await environmentOf(server, place);
      expect(environment).toMatchObject({ ...EVERYDAY, ...ownProxy, PATH: process.env.PATH, HOME: server.home, LANG: "C.UTF-8" });
      expect(namesHolding(environment, SECRET)).toEqual([]);
      expect(namesHolding(environment, TOKEN)).toEqual([]);
    });

    test("an address with a login in it is withheld", async ({ launch }) => {
      const server = await launch({ ...options, env: LOGINS });
      const environment = await environmentOf(server, place);
      expect(Object.fromEntries(Object.entries(environment).filter(([variable]) => variable in LOGINS))).toEqual(ownProxy);
    });

    test("pass_env passes the variables that it names, and those with a prefix", async ({ launch }) => {
      const passed = { NPM_TOKEN: "made-up-npm", MY_FIRST: "one", MY_SECOND_KEY: "two" };
      const similar = { NPM_TOKEN_OLD: SECRET, NOT_MY_KEY: SECRET, MYSTERY: SECRET };
      const sandbox = { ...place.sandbox, pass_env: ["NPM_TOKEN", "MY_*"] };
      const server = await launch({ rules: RULES, config: { sandbox }, env: { ...SECRETS, ...passed, ...similar } });
      const environment = await environmentOf(server, place);
      expect(environment).toMatchObject(passed);
      expect(namesHolding(environment, SECRET)).toEqual([]);
    });

    test("a model's key is withheld even if pass_env covers it", async ({ launch, model }) => {
      const config = { model: model.config({ api_key_env: "MY_KEY" }), sandbox: { ...place.sandbox, pass_env: ["MY_*"] } };
      const server = await launch({ rules: RULES, config, env: { MY_KEY: SECRET, MY_OTHER: "passed" } });
      const environment = await environmentOf(server, place);
      expect(environment.MY_OTHER).toBe("passed");
      expect(namesHolding(environment, SECRET)).toEqual([]);
    });

    test("the owner's token is withheld even if pass_env names it", async ({ launch }) => {
      const sandbox = { ...place.sandbox, pass_env: ["CODUMENTOR_TOKEN", "CODUMENTOR_*"] };
      const server = await launch({ rules: RULES, config: { sandbox }, env: { CODUMENTOR_OTHER: "passed" } });
      const environment = await environmentOf(server, place);
      expect(environment.CODUMENTOR_OTHER).toBe("passed");
      expect(namesHolding(environment, TOKEN)).toEqual([]);
    });
  });
}

test("no process that a sandboxed command can see holds a secret", async ({ launch }) => {
  // The command is in a script, since one that names these files itself would ask for approval.
  const files = { "look.sh": "cat /proc/[0-9]*/environ | tr '\\0' '\\n' | sort -u\n" };
  const server = await launch({ rules: RULES, files, env: { ...SECRETS, ...EVERYDAY } });
  const { result } = await runCall(await server.api.chat(), shell("sh look.sh"));
  expect(result).toContain(`JAVA_HOME=${EVERYDAY.JAVA_HOME}`);
  expect(result).not.toContain(SECRET);
  expect(result).not.toContain(TOKEN);
});

test("pass_env in the workspace's own config is ignored", async ({ launch }) => {
  const files = { "codumentor.yaml": "sandbox:\n  pass_env: [GITHUB_TOKEN, 'AWS_*']\n" };
  const server = await launch({ rules: RULES, files, env: SECRETS });
  expect(namesHolding(await environmentOf(server), SECRET)).toEqual([]);
});

test("an entry of pass_env that is no name stops start-up", async ({ prepare }) => {
  const server = prepare({ config: { sandbox: { pass_env: ["A=b"] } } });
  const { code, stderr } = await server.run(["api", "--port", "0", ...server.place]);
  expect(code).toBe(1);
  expect(stderr).toContain("sandbox.pass_env");
  expect(stderr, "the entry is at fault, and not the key").not.toMatch(/unknown (key|field)/i);
});
