"""Making and changing documents. But for `libraries`, these modules run only in a worker."""
