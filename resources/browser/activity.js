// Runs in the page's own world. It follows the timers that an action sets going, so that the app
// can wait for just those. What the page did before, such as a clock, is not waited for.
(() => {
  const LONGEST_DELAY = 1500; // a longer timer is a time limit or a toast's life, not a step
  const MOST_TIMER_MS = 2500;
  const MOST_FRAME_MS = 700; // an animation that goes on longer is decoration
  const later = setTimeout.bind(window);
  const pending = new Map(); // by kind and id, the time until which each is waited for
  let began = performance.now();
  let stale = false; // whether the running callback stems from before the action

  function follow(start, cancel, kind, most, waitedFor, repeats) {
    window[start] = new Proxy(window[start], {
      apply(original, self, [callback, delay, ...rest]) {
        if (typeof callback !== "function") return original.call(self, callback, delay, ...rest);
        const own = !stale && waitedFor(Number(delay) || 0) ? began : null;
        const id = original.call(self, function (...given) {
          if (!repeats) pending.delete(kind + id);
          stale = own !== began;
          try {
            return callback.apply(this, given);
          } finally {
            stale = false;
          }
        }, delay, ...rest);
        if (own !== null) pending.set(kind + id, most);
        return id;
      },
    });
    window[cancel] = new Proxy(window[cancel], {
      apply: (original, self, [id]) => (pending.delete(kind + id), original.call(self, id)),
    });
  }
  follow("setTimeout", "clearTimeout", "t", MOST_TIMER_MS, (delay) => delay <= LONGEST_DELAY);
  follow("setInterval", "clearInterval", "t", MOST_FRAME_MS, (delay) => delay <= 50, true);
  follow("requestAnimationFrame", "cancelAnimationFrame", "f", MOST_FRAME_MS, () => true);

  // Only a transition that moves or reveals something changes what can be read or clicked.
  const MOVING = /opacity|visibility|transform|translate|height|width|top|left|right|bottom/;
  const moving = () => document.getAnimations().some((animation) =>
    animation.playState === "running" && animation.effect?.getComputedTiming().endTime < 1000
    && MOVING.test(animation.transitionProperty ?? "opacity"));

  Object.defineProperty(window, Symbol.for("activity"), {
    value: {
      begin() {
        pending.clear();
        began = performance.now();
      },
      async settled() {
        const since = performance.now();
        for (let pause = 0; ; pause = 10) {
          await new Promise((resume) => later(resume, pause));
          const waited = performance.now() - since;
          const timed = [...pending.values()].some((most) => waited < most);
          if (!timed && !(waited < MOST_FRAME_MS && moving())) return pending.clear();
        }
      },
    },
  });
})();
