// Written by seisin-linux. Inside a run it carries opencode's events to the run's control socket.
// Outside a run it does nothing. `seisin-linux wire opencode --remove` takes it away.
import net from "node:net";

const MAX_BODY = 8 * 1024 * 1024;
const PATIENCE_MS = 50_000;

// Gives the control socket's text, or "" on any fault: the kernel enforces, and this only explains.
function ask(event) {
  return new Promise((resolve) => {
    const body = Buffer.from(JSON.stringify(event));
    if (body.length > MAX_BODY) return resolve("");
    const parts = [];
    const control = net.connect(process.env.SEISIN_DESK);
    control.setTimeout(PATIENCE_MS, () => control.destroy());
    control.on("data", (part) => parts.push(part));
    control.on("error", () => resolve(""));
    control.on("close", () => resolve(Buffer.concat(parts).toString()));
    control.write(Buffer.concat([Buffer.from(`hook opencode launch ${body.length}\n`), body]));
  })
    .then((answer) => JSON.parse(answer).text ?? "")
    .catch(() => "");
}

function append(part, text) {
  if (part.type === "text") return { ...part, text: `${part.text}\n\n${text}` };
  const field = part.state.status === "error" ? "error" : "output";
  return { ...part, state: { ...part.state, [field]: `${part.state[field]}\n\n${text}` } };
}

export const Seisin = async ({ directory }) => {
  // A wired copy and the launch's copy may both be loaded. The first one speaks.
  const speaker = (globalThis[Symbol.for("seisin-linux")] ??= import.meta.url);
  if (!process.env.SEISIN_DESK || speaker !== import.meta.url) return {};
  // The launch may have put opencode's own npm offline. That is not meant for what it starts.
  const online = process.env.SEISIN_NPM_OFFLINE ? { npm_config_offline: "false" } : {};
  const briefings = new Map(); // by session
  const notes = new Map(); // by the part of a message that they follow
  let config = {};

  return {
    config: async (given) => {
      config = given;
      for (const server of Object.values(config.mcp ?? {})) {
        if (server.type === "local") server.environment = { ...online, ...server.environment };
      }
    },
    "shell.env": async (_, { env }) => {
      Object.assign(env, online);
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!briefings.has(sessionID)) briefings.set(sessionID, ask({ hook: "system" }));
      const text = await briefings.get(sessionID);
      if (text) system.push(text);
    },
    "tool.execute.before": async ({ tool }, { args }) => {
      const servers = Object.keys(config.mcp ?? {});
      const text = await ask({ hook: "tool.execute.before", directory, tool, args, servers });
      if (text) throw new Error(text);
    },
    // Not tool.execute.after, which a failed tool never reaches. Changes made here are not
    // stored, so each note is put back for every request.
    "experimental.chat.messages.transform": async (_, { messages }) => {
      const shown = (part) => part.type === "tool" || (part.type === "text" && !part.ignored);
      const last = messages.flatMap((message) => message.parts).findLast(shown);
      const text = last && (await ask({ hook: "messages" }));
      if (text) notes.set(last.id, [...(notes.get(last.id) ?? []), text]);
      for (const message of messages) {
        message.parts = message.parts.map((part) => (notes.get(part.id) ?? []).reduce(append, part));
      }
    },
  };
};
