import { spawnSync } from "node:child_process";
import { joinSession } from "@github/copilot-sdk/extension";

const session = await joinSession({});
const addShim = () => session.rpc.options.update({ shell: { initScripts: [{ path: dtool.script, shell: "bash" }] } });

// The hook stops docker in a session until it has heard this, and again once this process has ended.
if ((await addShim()).success) {
  const [program, ...words] = dtool.hook;
  const payload = { hook_event_name: "ShellReady", session_id: session.sessionId, extension_pid: process.pid };
  spawnSync(program, words, { input: JSON.stringify(payload) });
}

// A program that embeds Copilot may replace the list of scripts.
session.on("assistant.turn_start", addShim);
