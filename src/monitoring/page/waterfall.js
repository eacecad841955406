// Where each recent request's time went. All rows begin at their own arrival, and share one scale.

import { byId, element, entry, segment, show } from "./dom.js";
import { count, duration, size } from "./units.js";

const phaseNames = {
  prepare: "Parse and tokenise",
  routing: "Routing",
  queue: "Queue",
  prompt: "Prompt",
  first_token: "First token",
  decode: "Decode",
  waiting: "No token yet",
};
const ticks = 4;

/** The serial numbers of the rows that the reader has opened. */
const opened = new Set();
let shown = [];

const timesOf = (request) => request.perf_metrics.timing_metrics;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** A request's phases, as far as they are drawn. */
const drawn = (request) =>
  Object.entries(request.phases).filter(([name]) => byId("whole").checked || name !== "decode");
const lengthOf = (request) => sum(drawn(request).map(([, seconds]) => seconds));

/** The least round number that holds `seconds`, and that the ticks divide evenly. */
function scaleFor(seconds) {
  const least = Math.max(seconds, 0.001) / ticks;
  const power = 10 ** Math.floor(Math.log10(least));
  return ticks * power * [1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10].find((step) => step * power >= least);
}

const fractionOf = (request, scale) => (time) => (time - timesOf(request).server_arrival_time) / scale;

function phaseTrack(request, scale) {
  const track = element("span", "track");
  const at = fractionOf(request, scale);
  let elapsed = 0;
  for (const [name, seconds] of drawn(request)) {
    const title = `${phaseNames[name]}: ${duration(seconds)}`;
    track.append(segment(name, elapsed / scale, (elapsed + seconds) / scale, title));
    elapsed += seconds;
  }
  for (const chunk of request.chunks) {
    track.append(segment("transfer", at(chunk.transfer_start), at(chunk.transfer_end)));
  }
  for (const move of request.moves.filter(({ time }) => at(time) <= elapsed / scale)) {
    track.append(segment("move", at(move.time), at(move.time), `Moved to ${move.decode_worker}`));
  }
  return track;
}

/** A row for each chunk: the wait for it, which begins when the one before was offered, and then its transfer. */
function chunkRows(request, scale) {
  const at = fractionOf(request, scale);
  const { arrival_time: arrived, first_scheduled_time: admitted } = timesOf(request);
  return request.chunks.map((chunk, i) => {
    // A request that was fetched ahead has chunks from before its admission.
    const asked = chunk.offered_time < admitted ? arrived : admitted;
    const since = i > 0 ? request.chunks[i - 1].offered_time : asked;
    const moving = duration(chunk.transfer_end - chunk.transfer_start);
    return element(
      "div",
      "chunk row",
      element("span", "note", `${count(chunk.tokens)} tokens, ${size(chunk.bytes)}`),
      element(
        "span",
        "track",
        segment("prompt", at(since), at(chunk.offered_time), `Offered after ${duration(chunk.offered_time - since)}`),
        segment("transfer", at(chunk.transfer_start), at(chunk.transfer_end), `Moved in ${moving}`),
      ),
      element("span", "note", moving),
    );
  });
}

function details(request, scale) {
  const facts = [
    ...Object.entries(request.phases).map(([name, seconds]) => [phaseNames[name], duration(seconds)]),
    ["Longest gap", request.completion_tokens > 1 && duration(request.longest_gap_seconds)],
    ["Prompt tokens", `${count(request.prompt_tokens)}, ${count(request.cached_tokens)} cached`],
    ["Generated", count(request.completion_tokens)],
    ["Prefill worker", request.prefill_worker],
    ["Decode worker", request.decode_worker],
    ["Handed off", request.transport && `${size(timesOf(request).kv_cache_size)} by ${request.transport}`],
  ];
  const troubles = [
    request.fallback && `Fell back: ${request.fallback}`,
    ...request.moves.map((move) => `Moved to ${move.decode_worker}: ${move.reason}`),
    request.error && `Failed: ${request.error}`,
  ];
  return [
    ...chunkRows(request, scale),
    element("dl", "facts", ...facts.filter(([, value]) => value).map((fact) => entry(...fact))),
    ...troubles.filter(Boolean).map((trouble) => element("p", "error", trouble)),
  ];
}

/** A word for whatever did not go as usual. */
function remark(request) {
  if (request.outcome !== "completed") return request.outcome ?? "running";
  if (request.moves.length > 0) return "moved";
  return request.fallback && "fallback";
}

function requestRow(request, scale) {
  const word = remark(request);
  const label = element("span", "label", element("span", "name", request.request_id));
  label.title = request.request_id;
  if (word) label.append(element("span", `badge ${word}`, word));
  const length = element("span", "", duration(lengthOf(request)));
  const row = element("details", "request", element("summary", "row", label, phaseTrack(request, scale), length));
  row.dataset.serial = request.serial;
  row.open = opened.has(request.serial);
  if (row.open) row.append(...details(request, scale));
  return row;
}

function draw() {
  const scale = scaleFor(Math.max(...shown.map(lengthOf)));
  const mark = (_, i) => element("span", "", i > 0 ? duration((scale * i) / ticks) : "0");
  show(byId("axis"), shown.length > 0 ? Array.from({ length: ticks + 1 }, mark) : []);

  const focused = document.activeElement.closest(".request")?.dataset.serial;
  show(byId("requests"), shown.map((request) => requestRow(request, scale)));
  if (focused) document.querySelector(`[data-serial="${focused}"] summary`)?.focus({ preventScroll: true });
}

export function showRequests(requests) {
  if (byId("hold").checked) return;
  shown = requests;
  draw();
}

function toggle(event) {
  const row = event.target.closest("summary")?.parentElement;
  if (!row) return;
  event.preventDefault();
  const serial = Number(row.dataset.serial);
  if (!opened.delete(serial)) opened.add(serial);
  draw();
}

export function enableWaterfall() {
  const keys = Object.entries({ ...phaseNames, transfer: "Chunk in transit", move: "Moved" });
  byId("legend").append(...keys.map(([name, words]) => element("li", "", element("span", name), words)));
  byId("requests").addEventListener("click", toggle);
  byId("whole").addEventListener("change", draw);
}
