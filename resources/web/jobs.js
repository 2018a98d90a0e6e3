// Background jobs, which stay in sight above the message box for as long as they run.

import { call } from "./api.js";
import { $, button, dialog, fill, icon, iconButton, make, named, set } from "./dom.js";

// A job's server answers only on the computer that runs it.
const IS_LOCAL = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);

export function showJobs(jobs) {
  fill($("jobs"), ...jobs.map(row));
}

function row({ number, title, detail, command, serves, labels: [browse, output, stop] }) {
  return make(
    ".row",
    icon(serves ? "globe" : "loader"),
    set(make("span.gap", title, make("small", detail)), { title: command }),
    serves && IS_LOCAL && iconButton("external-link", browse, async () => open(await call("job_address", { number }), "_blank", "noreferrer")),
    iconButton("eye", output, () => showOutput(number)),
    named(button(stop, () => call("stop_job", { number })), `${stop} ${title}`),
  );
}

async function showOutput(number) {
  const [title, text] = await call("job_output", { number });
  const view = dialog(title, make("pre", text));
  view.classList.add("wide");
  view.body.scrollTop = view.body.scrollHeight;
}
