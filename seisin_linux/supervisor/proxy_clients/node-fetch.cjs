// Sends fetch() through the run's proxy on a Node that does not know NODE_USE_ENV_PROXY, and keeps
// Node 22, which knows it, from warning about it at every start.
"use strict";

const DIRECT = new Set(["localhost", "127.0.0.1", "[::1]"]);
const DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const proxyUrl = () => process.env.https_proxy || process.env.HTTPS_PROXY;

function connect({ hostname, protocol, port }, done) {
  const secure = protocol === "https:";
  const isIP = require("node:net").isIP(hostname);
  const path = `${isIP === 6 ? `[${hostname}]` : hostname}:${port || (secure ? 443 : 80)}`;
  const options = { method: "CONNECT", path, headers: { host: path }, agent: false };
  const request = require("node:http").request(proxyUrl(), options);
  request.once("error", done).once("connect", (reply, socket) => {
    if (reply.statusCode !== 200) {
      socket.destroy();
      return done(new Error(`${reply.statusCode} ${reply.statusMessage}`));
    }
    if (!secure) return done(null, socket);
    const servername = isIP ? undefined : hostname;
    const tls = require("node:tls").connect({ socket, host: hostname, servername });
    tls.once("error", done).once("secureConnect", () => done(null, tls.off("error", done)));
  });
  request.end();
}

let tunnel;

function dispatcherFor(input) {
  const { hostname } = new URL(input?.url ?? input);
  if (DIRECT.has(hostname) || !proxyUrl()) return undefined;
  new Headers(); // loads Node's HTTP client, which does not export its Agent class
  const Agent = globalThis[DISPATCHER]?.constructor;
  // A program that installed a proxy or a mock of its own keeps it.
  if (!/^_?Agent$/.test(Agent?.name)) return undefined;
  return (tunnel ??= new Agent({ connect }));
}

if (!process.allowedNodeEnvironmentFlags.has("--use-env-proxy") && globalThis.fetch) {
  const direct = globalThis.fetch;
  globalThis.fetch = function fetch(input, init = undefined) {
    let dispatcher;
    try {
      dispatcher = init?.dispatcher ? undefined : dispatcherFor(input);
    } catch {
      // Not a URL: fetch() has its own error for that.
    }
    return direct(input, dispatcher ? { ...init, dispatcher } : init);
  };
}

// --disable-warning would do this, but Node before 20.11 refuses to start with it in NODE_OPTIONS.
if (process.versions.node.startsWith("22.")) {
  const CODE = "UNDICI-EHPA";
  const emit = process.emit;
  process.emit = function (name, warning) {
    return name === "warning" && warning?.code === CODE ? false : emit.apply(this, arguments);
  };
  // A worker warns before it loads this file, so the warning is the first thing on its stderr.
  process.on("worker", ({ stderr }) => {
    stderr.push = function (chunk, encoding) {
      delete this.push;
      return this.push(String(chunk).includes(`[${CODE}]`) ? "" : chunk, encoding);
    };
  });
}
