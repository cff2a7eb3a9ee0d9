// Keeps the role's copy of each OAuth login in step with the user's own. The later token wins.
import { Database } from "bun:sqlite";

const COPIES = "connector_id = 'seisin' AND value ->> 'type' = 'oauth'";

export default {
  id: "seisin.login",
  async setup({ session, tool }) {
    const database = new Database(process.env.OPENCODE_DB);
    database.run("PRAGMA busy_timeout = 5000");
    const sent = new Map();

    async function save() {
      for (const { id, value } of database.query(`SELECT id, value FROM credential WHERE ${COPIES}`).all()) {
        if (sent.get(id) === value) continue;
        const answer = await exchange("login", { provider: id, entry: JSON.parse(value) });
        if ("saved" in answer) sent.set(id, value);
      }
    }
    // Another run, or opencode outside, may have renewed it, which spent the token in our copy.
    async function load() {
      const update = `UPDATE credential SET value = ?2
        WHERE id = ?1 AND ${COPIES} AND value ->> 'expires' < ?2 ->> 'expires'`;
      for (const [id, , , value] of (await exchange("logins", {})).logins ?? []) database.run(update, [id, value]);
    }

    // A hook that throws would end the session. The next round tries again.
    const sync = () => save().then(load).catch(console.error);
    await sync();
    // It reads its login, and may renew it, between each of the first two and the last.
    await session.hook("prompt", sync);
    await tool.hook("execute.after", sync);
    await session.hook("model.request", sync);
    const timer = setInterval(sync, 5000); // no hook follows the renewal of an MCP server's login
    return async () => {
      clearInterval(timer);
      await sync();
      database.close();
    };
  },
};
