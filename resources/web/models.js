// The list from which a model is chosen.

import { call } from "./api.js";
import { button, caution, dialog, fill, icon, make, named } from "./dom.js";

// Gives the name of the one that was chosen, or "".
export function chooseModel(current) {
  const field = named(make("input"), "Filter models", { spellcheck: false, autocapitalize: "off" });
  const list = make(".menu", make("p.faint", "Loading…"));
  const view = dialog("Choose a model", field, list);
  let [groups, failures] = [[], []];
  const choice = ([name, title, note]) => button([make("span.gap", title), make("small", note), name === current && icon("check")], () => view.close(name), ".quiet");

  function show() {
    const typed = field.value.trim();
    const fits = ([name, title]) => typed.toLowerCase().split(/\s+/).every((word) => `${name} ${title}`.toLowerCase().includes(word));
    const found = groups.map(([title, choices]) => [title, choices.filter(fits)]).filter(([, choices]) => choices.length);
    const isKnown = groups.some(([, choices]) => choices.some(([name]) => name === typed));
    const rows = found.flatMap(([title, choices]) => [make("h3", title), ...choices.map(choice)]);
    fill(list, ...rows, typed && !isKnown && choice([typed, `Use “${typed}”`]), ...failures.map((text) => caution(text)));
    return isKnown && typed;
  }

  field.oninput = show;
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || !field.value.trim()) return;
    event.preventDefault();
    const exact = show();
    exact ? view.close(exact) : list.querySelector("button").click();
  };
  if (!matchMedia("(pointer: coarse)").matches) field.focus();
  call("models").then((offered) => (({ groups, failures, hint: field.placeholder } = offered), show()));
  return new Promise((resolve) => view.addEventListener("close", () => resolve(view.returnValue)));
}
