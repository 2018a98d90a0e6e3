// Building elements. A string always becomes text.

export const $ = (id) => document.getElementById(id);

export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  element.append(...children.filter(Boolean));
  return element;
}

export const icon = (name) => make(`i.${name}`);

export const button = (label, onclick, kind = "") => Object.assign(make(`button${kind}`, label), { onclick });

export const named = (element, ariaLabel, more) => Object.assign(element, { ariaLabel }, more);

export const dismiss = (label, onclick) => named(button(icon("x"), onclick, ".quiet"), label);

export const fill = (element, ...children) => element.replaceChildren(...children.filter(Boolean));

export function diff(text) {
  const kind = (line) => (/^(@@|--- a\/|\+\+\+ b\/)/.test(line) ? ".faint" : ({ "+": ".added", "-": ".removed" }[line[0]] ?? ""));
  const block = make("pre.diff");
  for (const line of text.trimEnd().split("\n")) block.append(make(`span${kind(line)}`, `${line}\n`));
  return block;
}

export function tell(sentence) {
  const close = dismiss("Dismiss", () => tell(""));
  fill($("notice"), sentence && make(".banner", make("span", sentence), close));
}
