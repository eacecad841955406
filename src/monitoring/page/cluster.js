// The figures at the top, the workers and the links between them.

import { byId, element, entry, segment, show } from "./dom.js";
import { count, duration, size } from "./units.js";

/** The token count at each of the last few updates. */
const samples = [];

function tokensPerSecond({ now, totals }) {
  // A smaller count means that the server has restarted.
  if (totals.generated_tokens < samples.at(-1)?.tokens) samples.length = 0;
  samples.push({ now, tokens: totals.generated_tokens });
  if (samples.length > 4) samples.shift();
  return now > samples[0].now ? (totals.generated_tokens - samples[0].tokens) / (now - samples[0].now) : 0;
}

function medianFirstToken(requests) {
  const waits = requests
    .map(({ perf_metrics: { timing_metrics: times } }) => times.server_first_token_time - times.server_arrival_time)
    .filter((wait) => wait > 0)
    .sort((a, b) => a - b);
  return waits.length > 0 ? duration(waits[waits.length >> 1]) : "–";
}

export function showFigures(state, workers) {
  const { totals } = state;
  const figure = (name, value, note) => entry(name, value, element("small", "", note));
  const waiting = workers.reduce((sum, worker) => sum + worker.waiting_requests, 0);
  const cached = totals.cached_tokens / Math.max(totals.prompt_tokens, 1);
  show(byId("figures"), [
    figure("In progress", count(totals.open), `${count(waiting)} in queues`),
    figure("Completed", count(totals.completed), `${count(totals.failed)} failed, ${count(totals.failovers)} moved`),
    figure("First token", medianFirstToken(state.requests), "recent median"),
    figure("Tokens a second", count(tokensPerSecond(state)), `${count(totals.generated_tokens)} in all`),
    figure("Hand-offs", count(totals.handoffs), `${size(totals.handoff_bytes)}, ${count(totals.fallbacks)} fell back`),
    figure("Cache hits", `${count(100 * cached)}%`, `of ${count(totals.prompt_tokens)} tokens`),
  ]);
}

function workerCard(worker) {
  const used = Math.min(1, worker.kv_tokens_in_use / worker.kv_tokens);
  const card = element(
    "article",
    "worker",
    element(
      "div",
      "line",
      element("h3", "name", worker.id),
      element("span", `badge ${worker.state}`, worker.state),
    ),
    element("p", "note", `${worker.url} · ${worker.device} · process ${worker.pid}`),
    element("div", "meter", segment("", 0, used)),
    element(
      "dl",
      "facts",
      entry("KV in use", `${count(worker.kv_tokens_in_use)} / ${count(worker.kv_tokens)}`),
      entry("Cached", count(worker.kv_tokens_cached)),
      entry("At work", count(worker.active_requests - worker.waiting_requests)),
      entry("Waiting", count(worker.waiting_requests)),
    ),
  );
  card.dataset.role = worker.role;
  return card;
}

export function showWorkers(workers) {
  const roles = ["prefill", "decode", "both"];
  const order = (a, b) => roles.indexOf(a.role) - roles.indexOf(b.role) || a.id.localeCompare(b.id);
  show(byId("workers"), workers.toSorted(order).map(workerCard));
}

export function showLinks(links) {
  const row = (link) =>
    element(
      "div",
      "link line",
      element("span", "name", `${link.prefill_worker} → ${link.decode_worker}`),
      element("span", "", `${size(link.bytes_per_second)}/s `, element("span", "note", link.transport)),
    );
  show(byId("links"), links.map(row));
}
