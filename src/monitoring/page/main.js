// Keeps the page up to date, and asks for the API key when the server wants one.

import { showFigures, showLinks, showWorkers } from "./cluster.js";
import { byId } from "./dom.js";
import { enablePrompt } from "./prompt.js";
import { forgetKey, hasKey, read, setKey } from "./server.js";
import { enableWaterfall, showRequests } from "./waterfall.js";

const intervalMs = 1000;

function setStatus(words, tone) {
  if (byId("status").textContent !== words) byId("status").textContent = words;
  byId("status").className = `badge ${tone}`;
}

function setLocked(locked) {
  byId("unlock").hidden = !locked;
  document.querySelector("main").hidden = locked;
}

function askForKey() {
  byId("key-error").textContent = hasKey() ? "That is not the key." : "";
  forgetKey();
  setStatus("Locked", "");
  setLocked(true);
  byId("key").focus();
}

async function update() {
  const [cluster, state] = await Promise.all([read("cluster_info"), read("page/state")]);
  setLocked(false);
  setStatus(...(cluster.is_ready ? ["Ready", "serving"] : ["Not ready", "draining"]));
  byId("model").textContent = state.model;
  showFigures(state, cluster.workers);
  showWorkers(cluster.workers);
  showLinks(state.links);
  showRequests(state.requests);
}

async function poll() {
  try {
    if (!document.hidden) await update();
  } catch (error) {
    if (error.status === 401) return askForKey();
    console.error(error);
    setStatus("No answer", "failed");
  }
  setTimeout(poll, intervalMs);
}

byId("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  setKey(byId("key").value);
  byId("key").value = "";
  byId("unlock").hidden = true;
  poll();
});
enablePrompt();
enableWaterfall();
poll();
