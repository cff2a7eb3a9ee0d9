// Written by seisin-linux. Inside a run it carries the agent's events to the run's control socket.
// Outside a run it does nothing. `seisin-linux wire --remove` takes it away.
import net from "node:net";

const MAX_BODY = 8 * 1024 * 1024;
const PATIENCE_MS = 50_000;

// Gives the control socket's answer, or {} on any fault: the kernel enforces, and this only explains.
function exchange(header, message) {
  return new Promise((resolve) => {
    const body = Buffer.from(JSON.stringify(message));
    if (body.length > MAX_BODY) return resolve("");
    const parts = [];
    const control = net.connect(process.env.SEISIN_DESK);
    control.setTimeout(PATIENCE_MS, () => control.destroy());
    control.on("data", (part) => parts.push(part));
    control.on("error", () => resolve(""));
    control.on("close", () => resolve(Buffer.concat(parts).toString()));
    control.write(Buffer.concat([Buffer.from(`${header} ${body.length}\n`), body]));
  })
    .then(JSON.parse)
    .catch(() => ({}));
}

