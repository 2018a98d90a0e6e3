"""Binary formats that no library here writes: Outlook's MSG and Excel's XLSB."""

import struct

from tests.support.documents import package

_END, _FREE = 0xFFFFFFFE, 0xFFFFFFFF


def compound(tree):
    """An OLE file. `tree` has bytes (under 4,096) for a stream and a dict for a storage."""
    entries, small, chains = [], bytearray(), []

    def add(name, content):
        entries.append(
            entry := {"name": name, "right": _FREE, "child": _FREE, "at": _END, "size": 0}
        )
        if isinstance(content, dict):
            entry["kind"], before = 1 if entries[1:] else 5, None
            for inner in content.items():
                (before or entry)["right" if before else "child"] = len(entries)
                before = add(*inner)
        else:
            entry.update(kind=2, at=len(chains), size=len(content))
            small.extend(content + bytes(-len(content) % 64))
            chains.extend([*range(len(chains) + 1, len(small) // 64), _END])
        return entry

    add("Root Entry", tree).update(at=2, size=len(small))
    small.extend(bytes(-len(small) % 512))
    directory = b"".join(
        struct.pack(
            "<64sHBBIII36xIQ",
            *(e["name"].encode("utf-16-le"), 2 * len(e["name"]) + 2, e["kind"], 1),
            *(_FREE, e["right"], e["child"], e["at"], e["size"]),
        )
        for e in entries
    )
    directory += bytes(-len(directory) % 512)
    start = 2 + len(small) // 512  # after the two tables of sectors, and the small streams
    sectors = [0xFFFFFFFD, _END, *range(3, start), _END]
    sectors += [*range(start + 1, start + len(directory) // 512), _END]

    def table(numbers, size=128):
        return struct.pack(f"<{size}I", *numbers, *[_FREE] * (size - len(numbers)))

    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H10x8I", 0x3E, 3, 0xFFFE, 9, 6, 1, start, 0, 4096, 1, 1, _END, 0
    )
    return header + table([0], 109) + table(sectors) + table(chains) + small + directory


def _properties(header, values):
    """A message's or attachment's streams, from its properties by id."""
    streams, listing = {}, bytes(header)
    for key, value in values.items():
        kind = {int: 0x3, str: 0x1F, bytes: 0x102}[type(value)]
        if kind != 0x3:
            data = value.encode("utf-16-le") if kind == 0x1F else value
            streams[f"__substg1.0_{key:04X}{kind:04X}"] = data
        listing += struct.pack("<HHIQ", kind, key, 6, value if kind == 0x3 else len(data))
    return streams | {"__properties_version1.0": listing}


def msg(path, subject, body, attached):
    name, data = attached
    tree = _properties(32, {0x1A: "IPM.Note", 0x37: subject, 0x1000: body})
    tree["__attach_version1.0_#00000000"] = _properties(8, {0x3705: 1, 0x3707: name, 0x3701: data})
    path.write_bytes(compound(tree))
    return path


def _record(kind, data=b""):
    return (bytes([kind & 0x7F | 0x80, kind >> 7]) if kind > 0x7F else bytes([kind])) + (
        bytes([len(data)]) + data
    )


def _string(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def xlsb(path, rows):
    sheet = (
        _record(0x81) + _record(0x94, struct.pack("<4I", 0, len(rows) - 1, 0, 1)) + _record(0x91)
    )
    for y, cells in enumerate(rows):
        sheet += _record(0, struct.pack("<I13x", y))
        for x, value in enumerate(cells):
            kind, data = (
                (6, _string(value)) if isinstance(value, str) else (5, struct.pack("<d", value))
            )
            sheet += _record(kind, struct.pack("<II", x, 0) + data)
    entry = _record(0x9C, struct.pack("<II", 0, 1) + _string("rId1") + _string("Orders"))
    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def link(kind, target):
        facts = f'Id="rId1" Type="{links}/{kind}" Target="{target}"'
        return f"<Relationships><Relationship {facts}/></Relationships>"

    parts = {
        "_rels/.rels": link("officeDocument", "xl/workbook.bin"),
        "xl/workbook.bin": _record(0x83) + entry + _record(0x90) + _record(0x84),
        "xl/_rels/workbook.bin.rels": link("worksheet", "worksheets/sheet1.bin"),
        "xl/worksheets/sheet1.bin": sheet + _record(0x92) + _record(0x82),
    }
    return package(path, parts)
