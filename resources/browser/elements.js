// What an element is and is called. This and the next two files run in a world of their own,
// which shares the document with the page but none of its scripts.

const ROLES = new Set(`button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio
  option treeitem textbox searchbox combobox slider spinbutton`.split(/\s+/));
const INPUT_ROLES = {
  button: "button", submit: "button", reset: "button", image: "button", range: "slider",
  text: "textbox", search: "textbox", email: "textbox", url: "textbox", tel: "textbox",
  password: "textbox",
};
const TAG_ROLES = { button: "button", summary: "button", select: "select", textarea: "textbox" };
const CONTROLS = "a[href], button, input, select, textarea, iframe, [role], [onclick]";
const SECRET = /password|passwd|one-time-code|cc-number|cc-csc|\bcv[cv]\b|card.?(number|num|no)\b/i;
const PAYMENT = /\bcc-|card.?(number|num|no|holder)\b|\bcv[cv]2?\b|\biban\b|routing.?number/i;
const PAY_WORDS = new RegExp(`^(pay|buy|purchase|donate|place (your |my )?order|confirm (payment|order)|
(complete|submit) (purchase|order|payment)|(jetzt )?(kaufen|bezahlen)|zahlungspflichtig|payer|acheter|
pagar|comprar|paga|acquista|betalen|zapłać|оплатить|купить)(?!\\p{L})|支付|付款|購入|결제`
  .replaceAll("\n", ""), "iu");

const numbers = new WeakMap();
const elements = new Map();
const listened = new WeakSet(); // elements with a listener for clicks, as the app has found
const closedRoots = new WeakMap(); // by their hosts, likewise
const passwords = new WeakSet(); // also once "Show password" has made one a text field
let nextNumber = 1;
let changed = new Set(); // since the last outline

new MutationObserver((records) => {
  for (const { target, attributeName, oldValue, addedNodes } of records) {
    if (attributeName === "type" && oldValue?.toLowerCase() === "password") {
      passwords.add(target);
      target.style.webkitTextSecurity = "disc"; // so that no picture shows it
    }
    if (cursor.drawn && changed.size < 200) {
      for (const node of addedNodes.length ? addedNodes : [target]) changed.add(node);
    }
  }
}).observe(document, {
  subtree: true, childList: true, characterData: true, attributeOldValue: true,
  attributeFilter: ["type", "open", "hidden", "aria-hidden", "style"],
});

const squeezed = (text) => (text ?? "").replace(/\s+/g, " ").trim();
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);
const quoted = (text, most = 150) => `"${clipped(text, most).replaceAll('"', "'")}"`;
const textOf = (node) => squeezed(node.innerText ?? node.textContent);
const shadowOf = (element) => element.shadowRoot ?? closedRoots.get(element);
const parentOf = (node) => node.assignedSlot ?? node.parentNode ?? node.host;
const isVisible = (element) => element.checkVisibility({ visibilityProperty: true });

function childrenOf(node) {
  const assigned = node.localName === "slot" ? node.assignedNodes() : [];
  return assigned.length ? assigned : (shadowOf(node) ?? node).childNodes;
}

function* ancestors(node) {
  for (; node; node = parentOf(node)) yield node;
}

function* descendants(root) {
  for (const element of root.querySelectorAll("*")) {
    yield element;
    if (shadowOf(element)) yield* descendants(shadowOf(element));
  }
}

function numberOf(element) {
  if (!numbers.has(element)) {
    numbers.set(element, nextNumber);
    elements.set(nextNumber++, new WeakRef(element));
  }
  return numbers.get(element);
}

function elementOf(number) {
  const element = elements.get(number)?.deref();
  if (!element?.isConnected) throw `e${number} is no longer on the page.`;
  return element;
}

// A styled checkbox or upload button is a label that stands for a hidden input.
function hiddenControl(element) {
  const control = element.localName === "label" && element.control;
  return control && !isVisible(control) ? control : null;
}

function roleOf(element) {
  const tag = element.localName, role = element.getAttribute("role");
  if (tag === "input") {
    const own = INPUT_ROLES[element.type] ?? element.type;
    return ROLES.has(role) ? role : own;
  }
  if (ROLES.has(role) && tag !== "select") return role;
  if (tag === "a" && element.hasAttribute("href")) return "link";
  if (element.isContentEditable && !element.parentElement?.isContentEditable) return "textbox";
  if (hiddenControl(element)) return roleOf(element.control);
  return TAG_ROLES[tag] ?? (tag === "canvas" ? "canvas" : "");
}

const hints = (field) => `${field.autocomplete} ${field.name} ${field.id}`.replaceAll("_", " ");
const isPassword = (field) => field.type === "password" || passwords.has(field);
const isSecret = (field) => isPassword(field) || SECRET.test(hints(field));

function labelText(label) {
  const own = (node) => node.nodeType === 3 ? node.data
    : node.matches?.("select, textarea, script, style") ? "" : [...node.childNodes].map(own).join("");
  return squeezed(own(label));
}

function nameOf(element) {
  const attribute = (name) => squeezed(element.getAttribute(name));
  const root = element.getRootNode();
  const labelledBy = attribute("aria-labelledby").split(" ").map((id) => root.getElementById?.(id));
  const isField = element.matches("input, select, textarea") || element.isContentEditable;
  const isButton = element.localName === "input" && INPUT_ROLES[element.type] === "button";
  const inner = isField ? null : element.querySelector("[alt], [aria-label], [title], title");
  const slotted = () => [...element.querySelectorAll("slot")].flatMap((s) => s.assignedNodes());
  return labelledBy.filter(Boolean).map(textOf).join(" ") || attribute("aria-label")
    || [...(element.labels ?? [])].map(labelText).join(" ")
    || (isButton ? squeezed(element.value) : isField ? "" : textOf(element))
    || squeezed(slotted().map(textOf).join(" "))
    || attribute("alt") || attribute("placeholder") || attribute("title")
    || (inner ? nameOf(inner) : "");
}

// What the page's author calls an element that has no name for people.
function hintOf(element) {
  const picture = element.localName === "img" ? element : element.querySelector("img");
  const file = picture?.src.startsWith("http") && picture.src.split(/[?#]/)[0].split("/").pop();
  const hint = element.getAttribute("name") || element.id || element.getAttribute("class") || file;
  return clipped(squeezed(hint || ""), 40);
}

function valueOf(field, role) {
  if (field.localName === "select") {
    const options = [...field.options].filter((option) => !option.hidden).map((o) => o.label);
    const more = options.length > 20 ? ` | ${options.length - 20} more` : "";
    const chosen = [...field.selectedOptions].map((option) => option.label).join(", ");
    return ` = ${quoted(chosen)} (${options.slice(0, 20).join(" | ")}${more})`;
  }
  if (["button", "checkbox", "radio", "switch"].includes(role)) return "";
  if (role === "file") return field.files[0] ? ` = ${quoted(field.files[0].name)}` : "";
  const value = field.isContentEditable ? textOf(field)
    : field.matches("input, textarea") ? field.value : field.getAttribute("aria-valuenow");
  const range = field.type === "range" ? ` (${field.min || 0} to ${field.max || 100})` : "";
  if (!value) return "";
  return isSecret(field) ? " (filled)" : ` = ${quoted(value.replaceAll("\n", "\\n"), 1000)}${range}`;
}

function statesOf(field) {
  const aria = (name) => field.getAttribute(`aria-${name}`);
  const details = field.localName === "summary" ? String(field.parentElement.open) : aria("expanded");
  return [
    (field.checked || aria("checked") === "true" || aria("pressed") === "true") && "checked",
    aria("selected") === "true" && "selected",
    { true: "expanded", false: "collapsed" }[details],
    (field.disabled || aria("disabled") === "true") && "disabled",
    field.readOnly && "readonly",
    isPassword(field) && "password",
  ].filter(Boolean).map((state) => ` ${state}`).join("");
}

// As the outline and the approval both name it: `button "Sign in"`.
function titleOf(element, role = roleOf(element) || "item") {
  const name = nameOf(element), hint = name ? "" : hintOf(element);
  return role + (name ? ` ${quoted(name)}` : hint && ` (${hint})`);
}

// The address to which a click only leads, or "" if the click may do more.
function plainLink(element) {
  if (roleOf(element) !== "link" || !/^https?:$/.test(element.protocol)) return "";
  if (element.matches("[onclick], [data-method], [data-turbo-method], [hx-post]")) return "";
  const [page, fragment] = element.href.split("#");
  if (fragment === undefined || page !== location.href.split("#")[0]) return element.href;
  const target = document.getElementById(fragment) ?? document.getElementsByName(fragment)[0];
  const isPlace = target && isVisible(target) && !listened.has(element);
  return isPlace || /^[/!]/.test(fragment) ? element.href : "";
}

// Whether using this element may pay, or fill in the means to.
function isPayment(element) {
  const fields = [...descendants(element?.form ?? document)].filter((e) => e.matches("input, iframe"));
  const named = (field) => `${hints(field)} ${field.title} ${field.placeholder}`;
  const pays = (e) => e && roleOf(e) !== "textbox" && PAY_WORDS.test(nameOf(e));
  const submit = element?.form?.querySelector("button:not([type=button]), [type=submit]");
  return fields.some((field) => isVisible(field) && (PAYMENT.test(named(field))
    || (field.localName === "iframe" && /payment/i.test(`${field.allow} ${field.title}`))))
    || Boolean(element !== document.body && (pays(element) || pays(submit)));
}
