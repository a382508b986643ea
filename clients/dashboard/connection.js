// Keeps the page in touch with the daemon: signs in, follows its events, polls its figures, and
// says so when what is shown has gone stale.

import { get, readEvents, request, token } from "./api.js";
import { ask, byId, nextEvent, setStatus, showText } from "./dom.js";
import { moment } from "./format.js";
import { pause } from "./pace.js";

const POLL_MILLISECONDS = 2000;
const RETRY_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 10000;

export class Connection {
  #listener;
  #lostAt = null;

  /** The listener has connected(), event(name, data) and metrics(figures). */
  constructor(listener) {
    this.#listener = listener;
    byId("sign-out").onclick = () => this.#signOut();
  }

  async run() {
    for (;;) {
      const attempt = new AbortController();
      try {
        await this.#attend(attempt.signal).finally(() => attempt.abort());
        while (document.hidden) await nextEvent(document, "visibilitychange");
      } catch (error) {
        if (error.status === 401) await this.#signIn();
        else await this.#showLoss(error);
      }
    }
  }

  // Returns once the tab is hidden. A browser allows six connections to a host, so tabs that
  // nobody is looking at must not each hold one.
  #attend(signal) {
    const hidden = nextEvent(document, "visibilitychange");
    return Promise.race([this.#follow(signal), this.#poll(signal), hidden]);
  }

  async #follow(signal) {
    const response = await request("v1/events", { signal });
    this.#showLive();
    this.#listener.connected();
    for await (const { name, data } of readEvents(response)) this.#listener.event(name, data);
    throw new Error("the event stream ended");
  }

  // Its time-out also notices a daemon or a network that has fallen silent.
  async #poll(signal) {
    while (!signal.aborted) {
      const metrics = await get("v1/metrics", {}, AbortSignal.timeout(PATIENCE_MILLISECONDS));
      this.#listener.metrics(metrics);
      await pause(POLL_MILLISECONDS);
    }
  }

  #showLive() {
    this.#lostAt = null;
    setStatus(byId("connection"), "good", "Live");
    showText(byId("offline"), null);
    byId("sign-out").hidden = !token.get();
    document.body.classList.remove("offline");
  }

  async #showLoss(error) {
    this.#lostAt ??= Date.now();
    const since = `No contact with the service since ${moment(this.#lostAt)}`;
    const reason = error.status ? ` (${error.message})` : "";
    setStatus(byId("connection"), "bad", "Reconnecting");
    showText(byId("offline"), `${since}${reason}. What you see may be out of date.`);
    document.body.classList.add("offline");
    await pause(RETRY_MILLISECONDS);
  }

  async #signIn() {
    // A token that was withdrawn takes the jobs and images off the screen with it.
    if (!byId("sign-out").hidden) this.#signOut();
    setStatus(byId("connection"), "warning", "Signed out");
    byId("wrong-token").hidden = !token.get();
    while (!(await ask(byId("sign-in")))) continue;
    token.set(byId("token").value.trim());
    byId("token").value = "";
  }

  #signOut() {
    token.forget();
    location.reload();
  }
}
