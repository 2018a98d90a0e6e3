// The outline: a page's text in order, with each control as `[e12] button "Sign in"`.

const UNSEEN = new Set(["script", "style", "noscript", "template", "head", "defs", "title", "desc"]);
const ROWS = "tr, [role=row]";
const CELLS = "td, th, [role=cell], [role=gridcell], [role=columnheader], [role=rowheader]";
const TABLES = "table, [role=table], [role=grid], [role=treegrid]";
const LONGEST_NAME = 150; // a control with more text is shown as a mark before that text

// Which stretch of a long page is shown: from `start` to `end`, after the stretches `before`.
const cursor = { start: null, end: null, before: [], drawn: false, address: "", budget: 0 };

class Outline {
  // With `plain`, there is only text.
  constructor(budget, start = null, plain = false) {
    this.lines = [];
    this.line = "";
    this.prefix = "";
    this.left = budget;
    this.start = start; // until it is reached
    this.path = new Set(ancestors(start));
    this.plain = plain;
    this.end = null; // the first node for which there was no room
    this.inRow = 0;
    this.visited = new Set();
    this.hosts = []; // that may have a closed shadow root
  }

  of(root) {
    this.walk(root, { whiteSpaceCollapse: "collapse", visibility: "visible" });
    this.endLine();
    return this;
  }

  add(text) {
    this.line += text;
    this.left -= text.length;
  }

  endLine(verbatim = false) {
    if (this.inRow) return this.add(" ");
    const line = verbatim ? this.line.trimEnd() : this.line.replace(/ +/g, " ").trim();
    if (line) this.lines.push(this.prefix + line), (this.prefix = "");
    this.line = "";
  }

  walk(node, outer) {
    if (this.end || (this.start && !this.path.has(node))) return;
    if (node === this.start) this.start = null;
    if (this.left <= 0 && !this.inRow && (!this.line.trim() || this.left < -1000)) {
      if (node.nodeType === 1 ? isVisible(node) : squeezed(node.data)) return void (this.end = node);
    }
    this.visited.add(node);
    if (node.nodeType === 3) this.text(node.data, outer);
    else if (node.nodeType === 1 && !UNSEEN.has(node.localName)) this.element(node, outer);
  }

  text(data, style) {
    if (style.visibility !== "visible" || style.muted) return;
    if (style.whiteSpaceCollapse === "collapse") return this.add(data.replace(/\s+/g, " "));
    data.split("\n").forEach((line, at) => (at && this.endLine(true), this.add(line)));
  }

  element(element, outer) {
    const { display, visibility, whiteSpaceCollapse, cursor } = getComputedStyle(element);
    const tag = element.localName;
    if (display === "none" || element.ariaHidden === "true" || element.inert) return;
    if (tag === "br") return this.endLine();
    const style = { visibility, whiteSpaceCollapse, cursor, muted: outer.muted };
    const block = !/^(inline|contents|ruby)/.test(display);
    if (block) this.endLine();
    else if (display !== "inline") this.add(" ");
    if (/^h[1-6]$/.test(tag) && !this.inRow) this.prefix = `${"#".repeat(tag[1])} `;
    if (visibility !== "visible" || !this.control(element, style, outer)) {
      // A label's words are shown as its field's name.
      style.muted ||= !this.plain && tag === "label" && !!element.control && !element.control.ariaLabel;
      if (element.matches(ROWS) && holdsData(element)) this.row(element, style);
      else this.children(element, style);
    }
    if (block) this.endLine(whiteSpaceCollapse !== "collapse");
  }

  children(element, style) {
    const closed = element.localName === "details" && !element.open;
    for (const child of childrenOf(element)) {
      if (this.end) break;
      if (!closed || child.localName === "summary") this.walk(child, style);
    }
    if (element.localName.includes("-") && !shadowOf(element)) this.hosts.push(element);
  }

  row(row, style) {
    this.start = null;
    this.inRow++;
    const marked = this.line.trim();
    cellsOf(row).filter(isVisible).forEach((cell, at) => {
      if (at || marked) this.add(" | ");
      this.walk(cell, style);
      this.add(" | ".repeat(Math.min((cell.colSpan ?? 1) - 1, 50)));
    });
    this.inRow--;
  }

  // Writes what can be used. True if that says all about its content too.
  control(element, style, outer) {
    const tag = element.localName, mark = () => ` [e${numberOf(element)}]`;
    if (tag === "iframe" || tag === "frame") {
      const { width, height } = element.getBoundingClientRect();
      if (width > 4 && height > 4) this.add(`\0${numberOf(element)}\0`);
      return true;
    }
    const own = roleOf(element);
    const role = own || (isClickable(element, style, outer) ? "item" : "");
    if (this.plain || this.start || !role) {
      if (tag === "img" && element.alt) this.add(` image ${quoted(squeezed(element.alt))} `);
      if (this.plain && element.matches("input, select, textarea")) this.add(valueOf(element, own));
      const rows = !this.plain && !this.start && element.matches(TABLES) ? rowsOf(element) : [];
      if (rows.length > 1 && holdsData(rows[0])) {
        this.add(`${mark()} table, ${rows.length} rows`);
        this.endLine();
      }
      return element.matches("input, select, textarea");
    }
    const field = hiddenControl(element) ?? element;
    const whole = field.matches("input, select, textarea") || role === "textbox" || !(
      element.matches(`${ROWS}, ${TABLES}`) || shadowOf(element)
      || element.textContent.length > LONGEST_NAME * 20 || textOf(element).length > LONGEST_NAME
      || (element.querySelector(CONTROLS) && !isOneControl(element, own)) || (!own && [...descendants(element)].some(isListened)));
    const elsewhere = role === "link" && element.host && element.host !== location.host;
    this.add(`${mark()} ${whole ? titleOf(element, role) : role}${valueOf(field, role)}${colourOf(element, role)}`
      + `${statesOf(field)}${elsewhere ? ` → ${element.host}` : ""}${whole ? " " : ": "}`);
    return whole;
  }
}

// A tab or a menu's entry often holds a link that is the same thing.
const isOneControl = (element, role) => /^(tab|menuitem|option)$/.test(role)
  && element.querySelectorAll(CONTROLS).length === 1 && !!element.querySelector("a");
// All that tells one swatch from the next.
function colourOf(element, role) {
  if (role !== "item" || element.childElementCount || nameOf(element)) return "";
  const style = getComputedStyle(element);
  const colour = /^rgb\((.*)\)$/.exec(element instanceof SVGElement ? style.fill : style.backgroundColor);
  const hex = (level) => Number(level).toString(16).padStart(2, "0");
  return colour ? ` #${colour[1].split(",").map(hex).join("")}` : "";
}

const isListened = (element) => listened.has(element);
const cellsOf = (row) => [...(row.cells ?? row.querySelectorAll(CELLS))];
const rowsOf = (table) => [...(table.rows ?? table.querySelectorAll(ROWS))];
// Old pages lay themselves out in tables.
const holdsData = (row) => !row.querySelector("table, h1, h2, h3, pre, iframe")
  && cellsOf(row).length > 1 && row.textContent.length < 5000;

function isClickable(element, style, outer) {
  if (element.matches("html, body, label")) return false;
  if (style.cursor !== outer.cursor && /pointer|move|grab/.test(style.cursor)) return true;
  if (element.matches(TABLES) || isList(element)) return false;
  // A listener on a list serves its entries, and one on a large part of the page its controls.
  const scripted = listened.has(element) || (element.draggable && element.localName !== "img")
    || (listened.has(element.parentElement) && isList(element.parentElement));
  return scripted && element.getElementsByTagName("*").length < 25 && !onlyWraps(element);
}

const isList = (element) => element.matches("ul, ol") && element.childElementCount > 1;
const isControl = (element) => roleOf(element) || listened.has(element);

// Whether it holds controls, and no words but theirs.
function onlyWraps(element) {
  const hasWords = (node) => (node.nodeType === 3 ? node.data.trim()
    : node.nodeType === 1 && isVisible(node) && !isControl(node) && node.localName !== "label"
      && [...node.childNodes].some(hasWords));
  return [...descendants(element)].some(isControl) && ![...element.childNodes].some(hasWords);
}

// What lies over the page, such as a dialog or a banner.
function overlayAt(x, y) {
  const fixed = (node) => node.nodeType === 1 && getComputedStyle(node).position === "fixed";
  return [...ancestors(document.elementFromPoint(x, y))].findLast(fixed);
}

// What has changed, or lies on top, beyond the stretch that is shown.
function beyond(main, budget) {
  const overlays = [innerHeight / 2, innerHeight - 30].map((y) => overlayAt(innerWidth / 2, y));
  const changes = [...changed].map((node) => (node.nodeType === 1 ? node : node.parentElement));
  const roots = new Set([...overlays, ...changes].filter((element) =>
    element?.isConnected && !main.visited.has(element) && isVisible(element)));
  const lines = [];
  for (const root of roots) {
    if (budget <= 0 || [...ancestors(parentOf(root))].some((outer) => roots.has(outer))) continue;
    const part = new Outline(budget).of(root);
    lines.push(...part.lines);
    budget = part.left;
  }
  return lines.length ? ["[Elsewhere on the page:]", ...lines] : [];
}

function outline(budget) {
  if (cursor.address !== location.href) {
    Object.assign(cursor, { start: document.querySelector(":target"), before: [] });
  }
  if (!cursor.start?.isConnected) cursor.start = null;
  let main = new Outline(budget).of(document.documentElement);
  if (!main.end) cursor.start = null;
  else if (cursor.start) main = new Outline(budget, cursor.start).of(document.documentElement);
  const lines = [
    ...(cursor.start ? ["[More above: scroll up]"] : []),
    ...main.lines,
    ...(main.end ? ["[More below: scroll down, or find]"] : []),
    ...(cursor.start || main.end ? beyond(main, budget / 3) : []),
  ];
  Object.assign(cursor, { end: main.end, drawn: true, address: location.href, budget });
  changed = new Set();
  const hosts = main.hosts.filter((host) => !closedRoots.has(host)).slice(0, 30);
  for (const host of hosts) closedRoots.set(host, undefined);
  unopened = hosts;
  return { lines, title: document.title, unopened: hosts.length };
}
let unopened = [];

// A table's cells, with a spanning cell in each row of its span and in its first column.
function table(number) {
  const element = elementOf(number), grid = [];
  if (!element.matches(TABLES)) return null;
  const rows = rowsOf(element).filter(isVisible);
  rows.forEach((row, y) => {
    let x = 0;
    for (const cell of cellsOf(row).filter(isVisible)) {
      while ((grid[y] ??= [])[x] !== undefined) x++;
      const text = cell.querySelector("input, select, textarea, img")
        ? new Outline(Infinity, null, true).of(cell).lines.join(" ").replace(/^= "(.*)"$/, "$1")
        : textOf(cell);
      const [height, width] = [cell.rowSpan || 1, cell.colSpan || 1];
      for (let down = y; down < Math.min(y + height, rows.length); down++) {
        for (let on = 0; on < width; on++) (grid[down] ??= [])[x + on] = on ? "" : text;
      }
      x += width;
    }
  });
  return grid.filter(Boolean).map((cells) => Array.from(cells, (text) => text ?? ""));
}

function read(number, budget) {
  const element = number ? elementOf(number) : document.documentElement;
  if (element.localName === "select") return [...element.options].map((o) => o.label).join("\n");
  const start = number || !cursor.start?.isConnected ? null : cursor.start;
  const text = new Outline(budget, start, true).of(element);
  if (!number && text.end) move(text.end);
  const more = text.end ? [number ? "[It goes on.]" : "[It goes on: read again for more.]"] : [];
  return [plainLink(element), ...text.lines, ...more].filter(Boolean).join("\n")
    .replace(/\0(\d+)\0/g, " [e$1] frame ");
}

// The elements whose own text holds these words, innermost first.
function* holding(words, root = document.documentElement) {
  const wanted = squeezed(words).toLowerCase();
  for (const child of childrenOf(root)) {
    if (child.nodeType !== 1 || UNSEEN.has(child.localName)) continue;
    const has = squeezed(child.textContent).toLowerCase().includes(wanted);
    if (!has && !hasShadows) continue;
    let inner = false;
    for (const found of holding(words, child)) (inner = true), yield found;
    if (has && !inner && isVisible(child) && !child.matches("textarea")) yield child;
  }
}
let hasShadows = false;

function matches(words) {
  hasShadows = [...document.querySelectorAll("*")].some(shadowOf);
  return [...holding(words)];
}

function find(words) {
  const isBlock = (node) => node.nodeType === 1 && !/^(inline|contents|table-cell)/
    .test(getComputedStyle(node).display);
  const blocks = [...new Set(matches(words).map((found) => [...ancestors(found)].find(isBlock)))];
  const excerpt = (block) => {
    const text = new Outline(2000).of(block).lines.join(" ").replace(/\0\d+\0/g, "");
    const at = Math.max(text.toLowerCase().indexOf(squeezed(words).toLowerCase()) - 80, 0);
    return `[e${numberOf(block)}] ${at ? "…" : ""}${clipped(text.slice(at), 240)}`;
  };
  return { count: blocks.length, lines: blocks.slice(0, 10).map(excerpt) };
}

function move(start) {
  cursor.before.push(cursor.start);
  cursor.start = start;
}

function scroll(number, way) {
  const scrolls = (e) => e.scrollHeight > e.clientHeight + 4
    && /auto|scroll/.test(getComputedStyle(e).overflowY);
  const from = number ? elementOf(number) : document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  const box = [...ancestors(from)].find((node) => node.nodeType === 1 && scrolls(node))
    ?? (!number && document.scrollingElement.scrollHeight <= innerHeight
      && [...descendants(document)].find(scrolls) || document.scrollingElement);
  const turn = (top) => box.scrollTo({ top, behavior: "instant" });
  if (number && !way) move(from);
  else if (way === "top") (cursor.start = null), (cursor.before = []);
  else if (way === "down" && cursor.end && !number) move(cursor.end);
  else if (way === "up" && cursor.start && !number) cursor.start = cursor.before.pop() ?? null;
  else if (way === "bottom") {
    for (let end = cursor.end; end; end = new Outline(cursor.budget, end).of(document.documentElement).end) {
      move(end);
    }
    return turn(box.scrollHeight);
  } else {
    // All that is there has been shown. A list that is drawn or loaded as it scrolls has more.
    const last = [...descendants(box)].findLast((e) => !e.childElementCount && textOf(e));
    const drawn = last ? last.getBoundingClientRect().top - Math.max(box.getBoundingClientRect().top, 0) : 0;
    return turn(box.scrollTop + (way === "up" ? -box.clientHeight : Math.max(box.clientHeight * 0.9, drawn)));
  }
  const shown = cursor.start?.nodeType === 3 ? cursor.start.parentElement : cursor.start;
  if (shown) shown.scrollIntoView({ behavior: "instant" });
  else turn(0);
}

// Whether the page is all but empty, or says that it is loading.
function looksUnready() {
  const busy = "[aria-busy=true], progress:indeterminate, [role=progressbar]:not([aria-valuenow])";
  if (!document.scripts.length) return false;
  if ([...document.querySelectorAll(busy)].some(isVisible)) return true;
  const { lines, end } = new Outline(300).of(document.documentElement);
  return !end && (!lines.length || lines.some((line) => /^[^[]{0,30}(\.\.\.|…)$/.test(line)));
}
