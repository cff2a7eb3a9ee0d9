// Hands a renewed login to the run's supervisor, as pi may not write auth.json in a run.
// pi offers no event for a renewal, so this takes the place of the one call that writes the file.
// That call is synchronous, and so a worker does the exchange while this thread waits.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { Worker, workerData } from "node:worker_threads";

if (workerData?.renewal) {
  exchange("login", workerData.renewal).then(({ saved }) => {
    Atomics.store(workerData.outcome, 0, saved ? 1 : 2);
    Atomics.notify(workerData.outcome, 0);
  });
}

function saved([provider, entry]) {
  const outcome = new Int32Array(new SharedArrayBuffer(4));
  const given = { renewal: { provider, entry }, outcome };
  new Worker(new URL(import.meta.url), { workerData: given }).unref();
  Atomics.wait(outcome, 0, 0, PATIENCE_MS);
  return outcome[0] === 1;
}

function renewed(path, text) {
  const old = JSON.parse(fs.readFileSync(path, "utf8").trim());
  const differs = ([provider, entry]) => JSON.stringify(entry) !== JSON.stringify(old[provider]);
  const changed = Object.entries(JSON.parse(text)).filter(differs);
  return changed.length > 0 && changed.every(saved);
}

export default function () {
  const write = fs.writeFileSync;
  fs.writeFileSync = (path, text, ...rest) =>
    path === process.env.SEISIN_PI_LOGIN && renewed(path, text) ? undefined : write(path, text, ...rest);
  syncBuiltinESMExports();
}
