// call-bundle.mjs TOOLS BUNDLE SETTINGS LINE: starts an unpacked bundle as its manifest says, with those
// settings in JSON. Prints the names of its tools, then docker_bash's answer. TOOLS has mcpb from npm.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [tools, bundle, settings, line] = process.argv.slice(2);
const mcpb = await import(createRequire(`${tools}/`).resolve("@anthropic-ai/mcpb"));
const { command, args, env } = await mcpb.getMcpConfigForManifest({
  manifest: JSON.parse(readFileSync(`${bundle}/manifest.json`)),
  extensionPath: bundle,
  systemDirs: {},
  userConfig: JSON.parse(settings),
  pathSeparator: "/",
});

// A desktop program has no working directory, and few variables.
const server = spawn(command, args, {
  cwd: "/",
  env: { HOME: process.env.HOME, PATH: "/usr/bin:/bin", ...env },
  stdio: ["pipe", "pipe", "inherit"],
});
const replies = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

async function request(method, params) {
  send({ id: method, method, params });
  for (;;) {
    const { value, done } = await replies.next();
    if (done) throw new Error(`the server ended before it answered ${method}`);
    const { id, result, error } = JSON.parse(value);
    if (error) throw new Error(`${method}: ${error.message}`);
    if (id === method) return result;
  }
}

const clientInfo = { name: "call-bundle", version: "1" };
await request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
send({ method: "notifications/initialized" });
console.log((await request("tools/list", {})).tools.map((it) => it.name).join(" "));
const answer = await request("tools/call", { name: "docker_bash", arguments: { command: line } });
console.log(answer.content[0].text);
server.stdin.end();
process.exitCode = answer.isError ? 1 : 0;
