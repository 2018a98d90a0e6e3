"""Making and changing documents. Modules that import a library run only in a worker."""
