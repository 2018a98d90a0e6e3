// What the app asks of a page. The mouse and the keys themselves come from the browser.

const SET_AS_A_WHOLE = new Set("date time datetime-local month week range color".split(" "));

function focused() {
  let element = document.activeElement;
  while (element && shadowOf(element)?.activeElement) element = shadowOf(element).activeElement;
  return element ?? document.body;
}

function announce(field) {
  for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
}

function usable(number) {
  const element = elementOf(number);
  if (element.disabled) throw `e${number} is disabled.`;
  if (!isVisible(element)) throw `e${number} is hidden now.`;
  return element;
}

function topmostAt(x, y) {
  let hit = document.elementFromPoint(x, y);
  for (let inner; hit && (inner = shadowOf(hit)?.elementFromPoint(x, y)) && inner !== hit; ) hit = inner;
  return hit;
}

const operations = {
  outline, table, read, find, scroll, looksUnready,
  element: elementOf,
  document: () => document,
  unopened: (at) => unopened[at],
  open: (root) => void closedRoots.set(root.host, root),
  listen: (...found) => found.forEach((element) => listened.add(element)),
  text: () => squeezed(new Outline(1e6, null, true).of(document.documentElement).lines.join(" "))
    .toLowerCase(),
  hasLink: (address) => [...descendants(document)].some((e) => e.href === address),
  html: () => {
    const shadowRoots = [...descendants(document)].map(shadowOf).filter(Boolean);
    const html = document.documentElement.getHTML({ shadowRoots });
    return `<html>${shadowRoots.length ? html.replace(/<\/?template[^>]*>/g, "") : html}</html>`;
  },

  // With no number, it is the element that has the keyboard.
  describe(number) {
    const element = number ? elementOf(number) : focused();
    const known = element !== document.body;
    const inFrame = element.matches("iframe, frame");
    return {
      number: known ? numberOf(element) : 0,
      title: known ? titleOf(element) : "",
      link: plainLink(element),
      payment: isPayment(element),
      frame: inFrame,
      table: element.matches(TABLES),
    };
  },

  // The fields that a click or Enter here would send, as they are filled in.
  form(number) {
    const fields = [...(elementOf(number).form?.elements ?? [])].filter(isVisible);
    const shown = (field) => valueOf(field, roleOf(field)).replace(/ \([^"]* \| .*\)$/, "")
      || (field.checked ? " (ticked)" : "");
    return fields.filter(shown).slice(0, 30).map((field) =>
      [numberOf(field), `${nameOf(field) || hintOf(field)}${shown(field)}`]);
  },

  named(words) {
    const found = matches(words);
    const exact = found.filter((e) => textOf(e).toLowerCase() === squeezed(words).toLowerCase());
    const [first, second] = exact.length ? exact : found;
    if (!first || second) throw `${first ? "Several things show" : "Nothing shows"} those words.`;
    return numberOf(first.closest("a[href], button") ?? first);
  },

  // The control at a place of the screenshot, and its own corner.
  at(x, y) {
    const hit = topmostAt(x, y);
    if (!hit) throw `Nothing is at ${x},${y}.`;
    if (hit.matches("iframe, frame")) throw `${x},${y} is in a frame. Use a ref from within it.`;
    const element = [...ancestors(hit)].find((e) => e.nodeType === 1 && roleOf(e)) ?? hit;
    const { left, top } = element.getBoundingClientRect();
    return [numberOf(element), left, top];
  },

  // Where the mouse reaches an element; `at` is a place within it.
  point(number, at, reveal) {
    const element = usable(number);
    let cover;
    for (const block of reveal ? ["nearest", "center"] : [null]) {
      if (block) element.scrollIntoView({ block, inline: block, behavior: "instant" });
      const whole = element.getBoundingClientRect();
      if (at) return [whole.left + at[0], whole.top + at[1]];
      const boxes = [...element.getClientRects(), ...[...element.children].map((e) => e.getBoundingClientRect())];
      for (const { left, top, right, bottom } of boxes) {
        const [x0, x1] = [Math.max(left, 0), Math.min(right, innerWidth)];
        const [y0, y1] = [Math.max(top, 0), Math.min(bottom, innerHeight)];
        for (const share of x0 <= x1 && y0 <= y1 ? [0.5, 0.15, 0.85] : []) {
          const point = [x0 + (x1 - x0) * share, y0 + (y1 - y0) * share], hit = topmostAt(...point);
          const reached = [...ancestors(hit)].some((e) => e === element || e.control === element);
          if (reached || !reveal) return point;
          cover ??= hit;
        }
      }
    }
    const over = cover && ([...ancestors(cover)].findLast((e) => e.nodeType === 1
      && /fixed|absolute/.test(getComputedStyle(e).position)) ?? cover);
    const what = over && (new Outline(400).of(over).lines.join(" ") || `(${hintOf(over)})`);
    throw over ? `e${number} is covered by: ${what}` : `e${number} is out of the mouse's reach.`;
  },

  // Where a frame's content starts.
  corner(number) {
    const frame = elementOf(number), { paddingLeft, paddingTop } = getComputedStyle(frame);
    const { left, top } = frame.getBoundingClientRect();
    return [left + frame.clientLeft + parseFloat(paddingLeft), top + frame.clientTop + parseFloat(paddingTop)];
  },

  reveal: (number) => elementOf(number).scrollIntoView({ block: "nearest", behavior: "instant" }),

  // By a copy of the link, which none of the page's listeners hears.
  follow(number, saving) {
    const { href, target, download } = elementOf(number), link = document.createElement("a");
    const saves = saving || elementOf(number).hasAttribute("download");
    Object.assign(link, saves ? { href, download } : { href, target });
    link.click();
  },

  focus(number) {
    const element = usable(number);
    element.focus();
    if (![...ancestors(focused())].includes(element)) throw `e${number} does not take the keyboard.`;
  },

  // Readies a field for typing. False if it has taken the text already.
  beginTyping(number, text) {
    const outer = usable(number), editable = "input, textarea, [contenteditable]";
    const field = outer.matches(editable) || outer.isContentEditable
      ? outer : [...descendants(shadowOf(outer) ?? outer)].find((e) => e.matches(editable));
    if (!field || field.readOnly || /checkbox|radio|button|file/.test(roleOf(field))) {
      throw `e${number} cannot be typed into. Click it, or select.`;
    }
    field.focus();
    if (SET_AS_A_WHOLE.has(field.type)) {
      const before = field.value;
      field.value = text;
      if (text && !field.value) {
        field.value = before;
        throw `e${number} takes a ${field.type} in ISO form, such as 2027-01-31 or 14:30.`;
      }
      return announce(field), false;
    }
    if (![...ancestors(focused())].includes(field)) throw `e${number} does not take the keyboard.`;
    if (field.isContentEditable) getSelection().selectAllChildren(field);
    else field.select();
    return true;
  },

  // Several options are given one on each line.
  select(number, text) {
    const field = usable(number);
    if (field.localName !== "select") throw `e${number} is no list. Click it, then its option.`;
    const option = (words) => {
      const open = [...field.options].filter((o) => !o.disabled), wanted = squeezed(words).toLowerCase();
      const label = (o) => squeezed(o.label).toLowerCase(), partly = open.filter((o) => label(o).includes(wanted));
      const found = open.find((o) => label(o) === wanted) ?? open.find((o) => o.value === words)
        ?? (partly.length === 1 && partly[0]);
      if (!found) throw `e${number} has no option ${quoted(words)}. Read it for all its options.`;
      return found;
    };
    const chosen = (field.multiple ? text.split("\n") : [text]).map(option);
    for (const each of field.options) each.selected = chosen.includes(each);
    announce(field);
  },

  fileInput(number) {
    const element = elementOf(number), field = hiddenControl(element) ?? element;
    return field.type === "file" ? field : null;
  },
};

// Every answer says where it is from, since a page can be replaced at any moment.
globalThis.operate = (name, first, ...given) => {
  nextNumber = Math.max(nextNumber, first);
  const source = { origin, address: location.href };
  try {
    return { value: operations[name](...given), next: nextNumber, ...source };
  } catch (error) {
    if (typeof error !== "string") throw error;
    return { refusal: error, next: nextNumber, ...source };
  }
};
globalThis.lookUp = (name, ...given) => operations[name](...given);
