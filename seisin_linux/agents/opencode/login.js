// Hands a renewed login to the run's supervisor, as opencode may not write auth.json in a run.
// login.py says why, and what the supervisor accepts.
import net from "node:net";

function saved(provider, entry) {
  return new Promise((resolve) => {
    const body = Buffer.from(JSON.stringify({ provider, entry }));
    const parts = [];
    const socket = net.connect(process.env.SEISIN_DESK);
    socket.on("data", (part) => parts.push(part));
    socket.on("error", () => resolve(""));
    socket.on("close", () => resolve(Buffer.concat(parts).toString()));
    socket.write(Buffer.concat([Buffer.from(`login ${body.length}\n`), body]));
  })
    .then((answer) => JSON.parse(answer).saved)
    .catch(() => false);
}

export const SeisinLogin = async ({ client }) => {
  // opencode's own plugins renew their logins through this same client.
  const set = client.auth.set.bind(client.auth);
  client.auth.set = async (call) =>
    (await saved(call.path?.id, call.body)) ? { data: true } : set(call);
  // The launch put opencode's own npm offline in order to load this. Its tools stay online.
  const online = process.env.SEISIN_NPM_OFFLINE ? { npm_config_offline: "false" } : {};
  return { "shell.env": async (_, { env }) => void Object.assign(env, online) };
};
