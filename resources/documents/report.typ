// The look of a PDF. documents/making/pdf.py defines the colours, fonts and size before this.
#set document(title: title)
#set page(
  width: size.at(0),
  height: size.at(1),
  margin: size.at(2),
  footer: context if counter(page).final().first() > 1 {
    align(center, text(8.5pt, muted, dir: ltr, counter(page).display("1 / 1", both: true)))
  },
)
#set text(10pt, ink, font: fonts, lang: language, dir: direction)
#set par(leading: 0.7em, spacing: 1.15em)
#set list(indent: 0.6em, body-indent: 0.7em, spacing: 0.85em, marker: ([•], [–]).map(text.with(accent)))
#set enum(indent: 0.4em, body-indent: 0.6em, spacing: 0.85em)
#set figure(numbering: none, gap: 0.7em)
#show figure: set block(spacing: 1.4em)
#show figure.caption: set text(8.5pt, muted)
#show heading: set text(10.5pt, accent, weight: "bold")
#show heading: set block(above: 1.5em, below: 0.85em)
#show heading.where(level: 1): set text(14pt)
#show heading.where(level: 2): set text(11.5pt)
#show link: body => underline(text(accent, body))
#show raw: set text(font: ("DejaVu Sans Mono", ..fonts), dir: ltr)
#show raw.where(block: true): block.with(width: 100%, fill: tint, inset: 9pt, radius: 3pt)

#let headline(body) = block(
  width: 100%,
  below: 1.5em,
  inset: (bottom: 11pt),
  stroke: (bottom: 1.2pt + accent),
  text(23pt, accent, weight: "bold", body),
)
#let aside(body) = block(
  width: 100%,
  fill: tint,
  inset: 10pt,
  stroke: if direction == rtl { (right: 2.5pt + accent) } else { (left: 2.5pt + accent) },
  body,
)
#let ruled(widths, alignments, rows) = {
  set text(if widths.len() > 7 { 7.5pt } else { 9.2pt }, number-width: "tabular")
  show table.cell.where(y: 0): set text(white, weight: "bold")
  table(
    columns: widths,
    align: alignments,
    inset: (x: 0.75em, y: 0.65em),
    stroke: (_, _) => (bottom: 0.5pt + rule),
    fill: (_, y) => if y == 0 { accent } else if calc.even(y) { tint },
    table.header(..rows.first()),
    ..rows.slice(1).flatten(),
  )
}
