export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Wraps an async task so that one run goes at a time, with a pause after each. Calls that come
 * meanwhile share one further run, so a burst costs two requests and the last one is never stale.
 */
export function coalesced(task, pauseMilliseconds, onError) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await task().catch(onError);
      if (pauseMilliseconds) await pause(pauseMilliseconds);
    }
    running = false;
  };
}
