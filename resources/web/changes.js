// Changed files: a row for each, with its diff or its compared document folded beneath.

import { button, caution, diff, icon, make, picture } from "./dom.js";
import { download, look } from "./files.js";

const FIRST = 5; // rows, until all are asked for; twice as many where files are deleted

// With `opened`, the first edit of a short list is unfolded. `extra` gives a row's own button.
export function changeList({ rows, more }, { opened = false, first = FIRST * (rows[0]?.kind === "deleted" ? 2 : 1), extra } = {}) {
  const lead = opened && rows.length <= 3 && rows.find((row) => row.kind !== "deleted" && (row.diff || row.document));
  const shown = (some) => some.map((row) => changeRow(row, row === lead, extra?.(row)));
  const cut = rows.length > first + 2 ? first : rows.length;
  const rest = more && make("p.faint", more);
  const all = button(`Show all ${rows.length.toLocaleString("en")}`, () => all.replaceWith(...shown(rows.slice(cut)), rest), ".quiet");
  return rows.length && make(".changes", ...shown(rows.slice(0, cut)), cut < rows.length ? all : rest);
}

function changeRow(row, opened, extra) {
  const [added, removed] = row.counts ?? [];
  const line = [
    make("span.mark", row.mark),
    make("span.name", make("bdi", row.name), " ", make("small", [row.place, row.gist].filter(Boolean).join(" · "))),
    row.counts && make("small.counts", make("span.success", `+${added}`), " ", make("span.danger", `−${removed}`)),
  ];
  const warnings = row.warnings.map((text) => caution(text));
  if (!(row.diff || row.document || row.file || extra)) return make(`.change.${row.kind}`, make(".line", ...line), ...warnings);
  const fold = make("details", make("summary.line", ...line, icon("chevron-right", "arrow")));
  const build = () => fold.children[1] ?? fold.append(make(".detail", row.file && fileHead(row), content(row), extra));
  fold.ontoggle = build;
  if (opened) (fold.open = true), build();
  return make(`.change.${row.kind}`, fold, ...warnings);
}

export function fileCard(row) {
  const isNew = row.kind === "created"; // all of it is in the file itself
  return make(".file-card", fileHead(row), ...row.warnings.map((text) => caution(text)), !isNew && content(row));
}

function fileHead({ name, place, file }) {
  const thumbnail = button(picture(file.thumbnail, "") || icon("file-text"), () => look(file.link), ".thumbnail");
  thumbnail.ariaLabel = `Look at ${name}`;
  const buttons = make(".row", button([icon("eye"), "Open"], () => look(file.link)), button([icon("download"), "Download"], () => download(file.link), ".quiet"));
  return make(".file-head", thumbnail, make("", make("p", make("strong", name), " ", make("small", place)), make("p.faint", file.facts), buttons));
}

function content({ diff: lines, document }) {
  if (!document) return lines && diff(lines);
  const { note, edits, more } = document;
  return make(".document", note && make("p.faint", note), ...edits.map(documentEdit), more && make("p.faint", more));
}

function documentEdit({ caption, spans, formulas, table, pictures }) {
  const span = ([text, mark]) => (mark ? make(mark === "added" ? "ins" : "del", text) : text);
  const cells = (row, at) => make("tr", ...row.map((text) => make(at ? "td" : "th", text)));
  const side = ([word, src]) => make("figure", pictures.length > 1 && make("figcaption.faint", word), picture(src, word));
  const passage = spans.length && make("p", ...spans.map(span));
  if (passage) passage.dir = "auto";
  return make(
    "",
    caption && make("p.faint", caption),
    passage,
    formulas && make("p.faint", formulas),
    table && make("table", ...table.map(cells)),
    pictures && make(".pictures", ...pictures.map(side)),
  );
}
