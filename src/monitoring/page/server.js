// Talks to the server that the page came from. Paths are relative, so a proxy may put it under any prefix.

const keyName = "baton-api-key";

export const hasKey = () => sessionStorage.getItem(keyName) !== null;
export const forgetKey = () => sessionStorage.removeItem(keyName);

/** Keeps the key as fetch() wants a header: one character for each byte. */
export const setKey = (key) => sessionStorage.setItem(keyName, String.fromCharCode(...new TextEncoder().encode(key)));

async function call(path, options) {
  const headers = hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(keyName)}` } : {};
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `the server answered ${response.status}`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const read = async (path) => (await call(path, { signal: AbortSignal.timeout(5000) })).json();

/** The events of a streamed answer, as they come. */
export async function* stream(path, body, signal) {
  const response = await call(path, { method: "POST", body: JSON.stringify({ ...body, stream: true }), signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (unfinished + part.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) {
      if (line === "data: [DONE]") return;
      if (!line.startsWith("data: ")) continue;
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw new Error(event.error.message);
      yield event;
    }
  }
  throw new Error("the answer was cut off");
}
