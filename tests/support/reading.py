"""Reading a document in the test's own process."""

from desktop_agent.documents import readers


def content_of(path):
    steps = readers.read(readers.File(str(path), path.name, path.suffix))
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value


def text_of(path):
    return "".join(section.labelled_text for section in content_of(path).sections)
