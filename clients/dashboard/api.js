// The daemon's HTTP API. Paths are relative, so the page also works under a proxy's prefix.

const TOKEN_KEY = "hssrecon-token";
const UNREACHABLE = "The service cannot be reached.";

/** A refusal by the daemon, in its own words; status 0 means that there was no answer. */
export class ApiError extends Error {
  constructor(status, problem) {
    super(
      problem?.detail ?? (status ? `The service answered with status ${status}.` : UNREACHABLE),
    );
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

const authorization = () => (token.get() ? { Authorization: `Bearer ${token.get()}` } : {});

function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const pairs = given.map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  return pairs.length ? `${path}?${pairs.join("&")}` : path;
}

export const jobPath = (id, rest = "") => `v1/jobs/${encodeURIComponent(id)}${rest}`;

export async function request(path, { query, ...settings } = {}) {
  const options = { ...settings, headers: authorization(), cache: "no-store" };
  const response = await fetch(address(path, query), options).catch(() => {
    throw new ApiError(0);
  });
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => null));
  return response;
}

export const get = async (path, query, signal) => (await request(path, { query, signal })).json();

/** Resolves to the job. fetch() cannot report an upload's progress. */
export function submit(file, options, { key, signal, onProgress }) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.open("POST", address("v1/jobs", options));
    xhr.responseType = "json";
    for (const [name, value] of Object.entries({ ...authorization(), "Idempotency-Key": key })) {
      xhr.setRequestHeader(name, value);
    }
    xhr.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
    xhr.onloadend = () => {
      if (xhr.status === 202) resolve(xhr.response);
      else reject(new ApiError(xhr.status, xhr.response));
    };
    signal.onabort = () => xhr.abort();
    xhr.send(file);
  });
}

/** Yields {name, data} for each server-sent event. EventSource cannot send a token. */
export async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (unread + chunk.value).split("\n\n");
    unread = blocks.pop();
    for (const block of blocks) {
      const event = /^event: (.+)\ndata: ([^\n]+)/m.exec(block);
      if (event) yield { name: event[1], data: JSON.parse(event[2]) };
    }
  }
}
