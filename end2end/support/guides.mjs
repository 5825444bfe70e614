// A small repository to search and to write guides about.

import { play, read } from "./steps.mjs";

export const RETRY = `import time

# Waits longer after each failure.
def retry_with_backoff(operation, attempts):
    for attempt in range(attempts):
        try:
            return operation()
        except OSError:
            time.sleep(2 ** attempt)


def give_up(reason):
    raise RuntimeError(f"gave up because of {reason}")
`;

export const CODE = {
  "src/retry.py": RETRY,
  "src/store.rb": "class SessionStore\n  def expire_sessions(age)\n    rows.delete_older_than(age)\n  end\nend\n",
  "tests/test_retry.py": "def test_retry():\n    retry_with_backoff(fail, 1)\n    retry_with_backoff(fail, 2)\n",
};

export const GUIDE = "docs/guides/how-do-retries-work.md";
export const ANSWER = "It backs off in src/retry.py:4-9.\n\nThen it gives up: `src/retry.py:12-13`.";

export const saveGuide = (chat, turn) => chat.api.request("POST", `${chat.path}/guides`, { turn_id: turn.id });

export async function answerAboutRetries(chat, answer = ANSWER) {
  chat.api.server.model.script(read("src/retry.py"), answer);
  return chat.ask("How do retries work?");
}

export async function writeGuide(chat) {
  await saveGuide(chat, await answerAboutRetries(chat));
}

export const resultOf = async (chat, step) => (await play(chat, step)).tools[0].result;
