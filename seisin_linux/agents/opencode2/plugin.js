// opencode 2's events, carried to the run's control socket.
import { createHash } from "node:crypto";

const ask = async (name, event) => (await exchange("hook opencode2 launch", { opencode2: name, ...event })).text ?? "";

// opencode asks its model without waiting for an MCP server, whose tools would then be missing.
async function untilListed(name, { mcp, tool }) {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await Bun.sleep(50)) {
    const state = (await mcp.list()).data.find((server) => server.name === name)?.status.status;
    if (state !== "pending" && state !== "connected") return;
    if ((await tool.list()).some(({ id }) => id.startsWith(`${name}_`))) return;
  }
}

// A message that holds a tool's result has only the id of that call.
const idOf = (message) => message.id ?? message.content[0]?.id;

async function setup({ location: { directory }, options, mcp, session, tool }) {
  if (!process.env.SEISIN_DESK) return;
  for (const [name, server] of Object.entries(options.mcp ?? {})) {
    await mcp.transform((servers) => servers.set(name, server));
    await session.hook("prompt", () => untilListed(name, { mcp, tool }));
  }
  // A wired copy and the launch's copy may both be loaded. The first one speaks.
  if ((globalThis[Symbol.for("seisin-linux")] ??= import.meta.path) !== import.meta.path) return;
  const briefings = new Map(); // by session
  const notes = new Map(); // by the message that they follow

  await tool.hook("execute.before", async ({ tool, input, sessionID }) => {
    const servers = (await mcp.list()).data.map(({ name }) => name);
    const text = await ask("execute.before", { directory, sessionID, tool, input, servers });
    if (text) throw new Error(text);
  });
  // Not execute.after, whose text a call in Code Mode may drop. Changes made here are not stored,
  // so each note is put back for every request.
  await session.hook("context", async ({ sessionID, agent, system, messages }) => {
    if (!briefings.has(sessionID)) briefings.set(sessionID, ask("start"));
    const briefing = await briefings.get(sessionID);
    if (briefing) system.push({ type: "text", text: briefing });
    const placeOf = (message) => `${sessionID} ${idOf(message)}`;
    const last = messages.findLast((message) => message.role !== "system" && idOf(message));
    const text = last && (await ask("context", { sessionID, agent }));
    if (text) notes.set(placeOf(last), [...(notes.get(placeOf(last)) ?? []), text]);
    for (let at = messages.length; at > 0; at--) {
      const content = notes.get(placeOf(messages[at - 1]))?.map((text) => ({ type: "text", text }));
      if (content) messages.splice(at, 0, { role: "user", content });
    }
  });
  await session.hook("experimental.idle", async ({ sessionID }) => {
    if ((await session.get({ sessionID })).parentID) return;
    const text = await ask("idle");
    if (text) await session.synthetic({ sessionID, text });
  });
}

// Two plugins may not share an id. opencode 1 loads this folder too, and looks for `server`.
const id = `seisin.${createHash("sha256").update(import.meta.url).digest("hex").slice(0, 8)}`;
export default { id, setup, server: async () => ({}) };
