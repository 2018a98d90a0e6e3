"""Reading a document in the test's own process."""

from desktop_agent.documents import readers


def content_of(path, **options):
    file = readers.File(str(path), path.name, path.suffix, **options)
    return readers.finished(readers.read(file))


def text_of(path, **options):
    return content_of(path, **options).text
