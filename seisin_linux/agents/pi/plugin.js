// pi's events, carried to the run's control socket.
const ask = async (event) => (await exchange("hook pi launch", event)).text ?? "";
const note = (content) => ({ customType: "seisin", content, display: true });

export default function (pi) {
  // A wired copy and the launch's copy may both be loaded. The first one speaks.
  const speaker = (globalThis[Symbol.for("seisin-linux")] ??= import.meta.url);
  if (!process.env.SEISIN_DESK || speaker !== import.meta.url) return;
  let briefing;

  pi.on("before_agent_start", async ({ systemPrompt }) => {
    briefing ??= await ask({ pi: "session_start" });
    const news = await ask({ pi: "before_agent_start" });
    return { systemPrompt: `${systemPrompt}\n\n${briefing}`, message: news ? note(news) : undefined };
  });
  pi.on("tool_call", async ({ toolName, input }, { cwd }) => {
    const reason = await ask({ pi: "tool_call", cwd, tool: toolName, input });
    if (reason) return { block: true, reason };
  });
  pi.on("tool_result", async ({ content }) => {
    const text = await ask({ pi: "tool_result" });
    if (text) return { content: [...content, { type: "text", text }] };
  });
  pi.on("agent_before_settle", async ({ entries }) => {
    const text = await ask({ pi: "agent_before_settle" });
    if (text) return { entries: [...entries, { type: "custom_message", ...note(text) }], continue: true };
  });
}
