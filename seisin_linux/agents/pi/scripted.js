// The provider through which pi reaches a scripted model.
export default (pi) =>
  pi.registerProvider("scripted", {
    baseUrl: process.env.OPENAI_BASE_URL,
    apiKey: "$OPENAI_API_KEY",
    api: "openai-completions",
    models: [
      {
        id: "model",
        name: "model",
        reasoning: false,
        input: ["text"],
        cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
        contextWindow: 200000,
        maxTokens: 8000,
      },
    ],
  });
