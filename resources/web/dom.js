// Building elements. A string always becomes text.

export const $ = (id) => document.getElementById(id);

export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".").filter((part, at) => part || !at);
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  element.append(...children.filter(Boolean));
  return element;
}

export function icon(name, tone = "") {
  const element = make(`i.${tone}`);
  element.style.setProperty("--icon", `url(/icons/${name}.svg)`);
  return element;
}

export const set = Object.assign;

export const button = (label, onclick, kind = "") => set(make(`button${kind}`, ...[label].flat()), { type: "button", onclick });

export const named = (element, ariaLabel, more) => set(element, { ariaLabel }, more);

export const iconButton = (name, label, onclick) => named(button(icon(name), onclick, ".quiet.icon"), label, { title: label });

export const dismiss = (label, onclick) => iconButton("x", label, onclick);

export const fill = (element, ...children) => element.replaceChildren(...children.filter(Boolean));

export const caution = (text, tone = "warning") => text && make(`p.caution.${tone}`, text);

export const picture = (src, alt) => src && set(make("img"), { src, alt });

export const facts = (pairs) => pairs.length && make("dl.facts", ...pairs.flatMap(([name, value]) => [make("dt", name), make("dd", value)]));

export function diff(lines) {
  const block = make("pre.diff");
  for (const [text, color] of lines) block.append(make(`span.${color}`, `${text}\n`));
  return lines.length && block;
}

// Whether a value differs from the one that was last seen under this name.
export function memory() {
  const seen = new Map();
  return (name, value) => seen.get(name) !== (value = JSON.stringify(value)) && !!seen.set(name, value);
}

// Shows a dialog, which is removed when it closes.
export function dialog(title, ...children) {
  const element = named(make("dialog"), title);
  const body = make(".body", ...children);
  element.append(make(".row.head", make("h2", title), dismiss("Close", () => element.close())), make(".problem"), body);
  element.addEventListener("close", () => element.remove());
  // The second half of a double click must not answer a question that nobody has read.
  element.addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.stopPropagation(), true);
  document.body.appendChild(element).showModal();
  return set(element, { body });
}

// Asks a question. Each answer is a label, a value and a kind of button; Cancel gives "".
export function choose(title, children, answers) {
  const choice = ([label, value, kind]) => button(label, () => asking.close(value), kind);
  const cancel = set(choice(["Cancel", ""]), { autofocus: true });
  const asking = dialog(title, ...children, make(".row.choices", cancel, ...answers.map(choice)));
  return new Promise((resolve) => asking.addEventListener("close", () => resolve(asking.returnValue)));
}

// Tells the person something where they are looking, which may be a dialog.
export function tell(sentence) {
  const place = [...document.querySelectorAll("dialog[open] .problem")].at(-1) ?? $("notice");
  fill(place, sentence && make(".banner", make("span", sentence), dismiss("Dismiss", () => fill(place))));
}
