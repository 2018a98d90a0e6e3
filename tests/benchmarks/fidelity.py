"""How many of the words that LibreOffice and Poppler show of a document are in its reader's text.

Run with `python -m tests.benchmarks.fidelity [FILE...]`; it needs `soffice` and `pdftotext`.
With no files it takes the showcase documents, and what LibreOffice saves them as.
"""

import re
import subprocess
import sys
import tempfile
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from desktop_agent.documents.readers.symbols import as_shown
from tests.support import showcase
from tests.support.reading import content_of

SAVED_AS = {"docx": "doc rtf odt epub pdf", "xlsx": "xls ods pdf", "pptx": "ppt odp pdf"}


def convert(files, kind, folder):
    profile = f"-env:UserInstallation={(folder.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", folder, *files]
    subprocess.run(command, capture_output=True, check=True)
    return [folder / f"{file.stem}.{kind}" for file in files]


def words(text):
    """Whole words and numbers. A raised digit counts as part of its number, as Poppler has it."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("^", "").replace("−", "-")
    return set(re.findall(r"\w+(?:[.,:]\w+)*", text))


def shown(pdf):
    text = subprocess.run(["pdftotext", "-layout", pdf, "-"], capture_output=True).stdout.decode()
    return words(re.sub("[\uf020-\uf0ff]", lambda found: as_shown(found[0], "Symbol")[0], text))


def showcases(scratch):
    files = [showcase.html(scratch / "page.html"), showcase.form(scratch / "form.pdf")]
    for kind, others in SAVED_AS.items():
        files.append(own := getattr(showcase, kind)(scratch / f"{kind}.{kind}"))
        files += [convert([own], other, scratch / "saved")[0] for other in others.split()]
    return files


def main(scratch):
    by_format = defaultdict(list)
    for file in list(map(Path, sys.argv[1:])) or showcases(scratch):
        by_format[file.suffix].append(file)
    print("| Format | Files | Words shown | Read | Missing |\n|---|--:|--:|--:|---|")
    for suffix, files in by_format.items():
        if suffix == ".epub":  # LibreOffice cannot open one, so its source stands in
            pdfs = convert([scratch / "docx.docx"], "pdf", scratch / suffix)
        else:
            pdfs = files if suffix == ".pdf" else convert(files, "pdf", scratch / suffix)
        total, missing = 0, Counter()
        for file, pdf in zip(files, pdfs, strict=True):
            total += len(expected := shown(pdf))
            missing.update(expected - words(content_of(file).text))
        commonest = " ".join(word for word, _ in missing.most_common(30))
        print(f"| {suffix} | {len(files)} | {total} | {total - missing.total()} | {commonest} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
