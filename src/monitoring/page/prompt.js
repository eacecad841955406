// The box to try a prompt.

import { byId } from "./dom.js";
import { stream } from "./server.js";
import { count, duration } from "./units.js";

let running = null;

async function ask(signal) {
  const body = {
    messages: [{ role: "user", content: byId("prompt").value }],
    max_tokens: byId("max-tokens").valueAsNumber,
    stream_options: { include_usage: true },
  };
  const sent = performance.now();
  let firstToken = null;
  for await (const event of stream("v1/chat/completions", body, signal)) {
    firstToken ??= (performance.now() - sent) / 1000;
    const delta = event.choices[0]?.delta;
    byId("answer").append(delta?.reasoning_content ?? "", delta?.content ?? "");
    const notes = [event.id, `first token in ${duration(firstToken)}`];
    if (event.usage) notes.push(`${count(event.usage.completion_tokens)} tokens`, `${event.baton.prefill} prefill`);
    byId("answer-note").textContent = notes.join(" · ");
  }
}

function setRunning(controller) {
  running = controller;
  byId("send").disabled = running !== null;
  byId("stop").hidden = running === null;
}

async function submit(event) {
  event.preventDefault();
  if (running) return;
  for (const id of ["answer", "answer-note", "answer-error"]) byId(id).replaceChildren();
  setRunning(new AbortController());
  try {
    await ask(running.signal);
  } catch (error) {
    if (!running.signal.aborted) byId("answer-error").textContent = error.message;
  }
  setRunning(null);
}

export function enablePrompt() {
  byId("try").addEventListener("submit", submit);
  byId("stop").addEventListener("click", () => running?.abort());
  byId("prompt").addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("try").requestSubmit();
  });
}
