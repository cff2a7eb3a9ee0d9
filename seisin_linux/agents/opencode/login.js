// Hands a renewed login to the run's supervisor, as opencode may not write auth.json in a run.
const saved = async (provider, entry) => (await exchange("login", { provider, entry })).saved;

export const SeisinLogin = async ({ client }) => {
  // opencode's own plugins renew their logins through this same client.
  const set = client.auth.set.bind(client.auth);
  client.auth.set = async (call) =>
    (await saved(call.path?.id, call.body)) ? { data: true } : set(call);
  // The launch put opencode's own npm offline in order to load this. Its tools stay online.
  const online = process.env.SEISIN_NPM_OFFLINE ? { npm_config_offline: "false" } : {};
  return { "shell.env": async (_, { env }) => void Object.assign(env, online) };
};
