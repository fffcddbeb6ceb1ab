import { spawnSync } from "node:child_process";

// Changes a shell's variables so that its docker is dtool. `inherited` has those that it gets besides.
function addShim(variables, inherited, session) {
  const current = { ...inherited, ...variables };
  for (const [name, savedName] of dtool.savedVariables) {
    if (current[name] && !current[name].includes("/dtool/shims/")) variables[savedName] = current[name];
  }
  Object.assign(variables, dtool.variables, { PATH: `${dtool.searchPath}:${current.PATH}` });
  if (session) variables.OPENCODE_SESSION_ID = session;
}

// The hook's answer, which is empty if it has nothing to say. From its variables it learns that the shells have the shim.
function askHook(payload) {
  const [program, ...words] = dtool.hook;
  const options = { input: JSON.stringify(payload), env: { ...process.env, ...dtool.variables }, encoding: "utf8" };
  return spawnSync(program, words, options).stdout?.trim();
}

function notice(directory) {
  return askHook({ hook_event_name: "SessionStart", cwd: directory });
}

function reportPrompt(directory) {
  askHook({ hook_event_name: "UserPromptSubmit", cwd: directory });
}

function checkTool(tool, input, directory) {
  if (tool !== "bash" && tool !== "shell") return;
  const reason = askHook({ tool_input: input, cwd: directory });
  if (reason) throw new Error(reason);
}

export default {
  id: "dtool",

  // OpenCode 1.
  async server({ directory }) {
    const text = notice(directory);
    return {
      "shell.env": async ({ sessionID }, output) => addShim(output.env, process.env, sessionID),
      "chat.message": async () => reportPrompt(directory),
      "tool.execute.before": async ({ tool }, { args }) => checkTool(tool, args, directory),
      "experimental.chat.system.transform": async (_, output) => {
        if (text) output.system.push(text);
      },
    };
  },

  // OpenCode 2. Version 1 calls this too, with no way to reach a shell.
  async setup(context) {
    if (!context.shell) return;
    const { directory } = context.location;
    await context.shell.hook("create.before", (shell) => addShim(shell.env, {}, shell.sessionID));
    await context.tool.hook("execute.before", ({ tool, input }) => checkTool(tool, input, directory));
    const text = notice(directory);
    if (text) await context.session.hook("context", ({ system }) => void system.push({ type: "text", text }));
  },
};
