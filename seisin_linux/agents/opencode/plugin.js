// opencode's events, carried to the run's control socket.
const ask = async (event) => (await exchange("hook opencode launch", event)).text ?? "";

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
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const servers = Object.keys(config.mcp ?? {});
      const text = await ask({ hook: "tool.execute.before", directory, sessionID, tool, args, servers });
      if (text) throw new Error(text);
    },
    // Not tool.execute.after, which a failed tool never reaches. Changes made here are not
    // stored, so each note is put back for every request.
    "experimental.chat.messages.transform": async (_, { messages }) => {
      const shown = (part) => part.type === "tool" || (part.type === "text" && !part.ignored);
      const last = messages.flatMap((message) => message.parts).findLast(shown);
      const { sessionID, agent } = messages.at(-1)?.info ?? {};
      const text = last && (await ask({ hook: "messages", sessionID, agent }));
      if (text) notes.set(last.id, [...(notes.get(last.id) ?? []), text]);
      for (const message of messages) {
        message.parts = message.parts.map((part) => (notes.get(part.id) ?? []).reduce(append, part));
      }
    },
  };
};

// opencode 2 loads this folder too, and looks for `setup`.
export default { id: "seisin", server: Seisin, setup() {} };
