"""The sets of libraries that make documents."""

from desktop_agent.system.libraries import Libraries

DOCUMENTS = Libraries("documents", "the document libraries")
