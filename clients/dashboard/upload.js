// Files that are dropped or chosen go to the daemon one at a time.

import { submit } from "./api.js";
import { byId, element, message } from "./dom.js";
import { bytes } from "./format.js";

const button = (text, onclick) => element("button", { type: "button", onclick }, text);
const line = (...children) => element("div", { className: "line" }, ...children);
// crypto.randomUUID() is missing over plain HTTP under any name but localhost.
const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export class Uploader {
  #last = Promise.resolve();
  #unsent = 0;
  #onAccepted;

  constructor(onAccepted) {
    this.#onAccepted = onAccepted;
    byId("upload-options").onsubmit = (event) => event.preventDefault();
    byId("choose").onclick = () => byId("files").click();
    byId("files").onchange = ({ target }) => {
      this.#add(target.files);
      target.value = "";
    };
    // The whole page takes a drop: a near miss would otherwise make the browser open the file.
    addEventListener("dragover", (event) => this.#drag(event, true));
    addEventListener("dragleave", (event) => this.#drag(event, false));
    addEventListener("drop", (event) => {
      if (this.#drag(event, false)) this.#add(event.dataTransfer.files);
    });
    addEventListener("beforeunload", (event) => {
      if (this.#unsent) event.preventDefault();
    });
  }

  /** Whether the event carries files that this user may submit. */
  #drag(event, over) {
    if (!event.dataTransfer.types.includes("Files")) return false;
    event.preventDefault();
    const allowed = !document.body.classList.contains("read-only");
    event.dataTransfer.dropEffect = allowed ? "copy" : "none";
    document.body.classList.toggle("dragging", over);
    return allowed;
  }

  // A file's name often holds the patient's, so it is never used as the label.
  #add(files) {
    const form = byId("upload-options");
    const options = Object.fromEntries(new FormData(form));
    for (const file of files) {
      const row = byId("uploads").appendChild(element("li"));
      this.#enqueue({ file, options, row, key: randomKey() });
    }
    // The next scan is likely another patient's.
    form.elements.label.value = "";
  }

  #enqueue(upload) {
    const { file, options, row, key } = upload;
    const stop = new AbortController();
    const bar = element("progress", { value: 0, ariaLabel: `Upload of ${file.name}` });
    const name = element("span", { className: "cut", dir: "auto" }, file.name);
    const size = element("span", { className: "quiet push" }, bytes(file.size));
    const abandon = () => {
      stop.abort();
      row.remove();
    };
    row.replaceChildren(line(name, size, button("Stop", abandon)), bar);

    const send = async () => {
      stop.signal.throwIfAborted();
      const onProgress = (fraction) => (bar.value = fraction);
      const job = await submit(file, options, { key, signal: stop.signal, onProgress });
      row.remove();
      this.#onAccepted(job);
    };
    this.#unsent++;
    this.#last = this.#last
      .then(send)
      .catch((error) => this.#showFailure(upload, error))
      .finally(() => this.#unsent--);
  }

  // Trying again keeps the key, so a scan that did arrive is not queued twice.
  #showFailure(upload, error) {
    const passing = !error.status || error.status === 429 || error.status >= 500;
    upload.row.replaceChildren(
      message("bad", `${upload.file.name} was not accepted.`, error.message),
      line(
        passing && button("Try again", () => this.#enqueue(upload)),
        button("Dismiss", () => upload.row.remove()),
      ),
    );
  }
}
