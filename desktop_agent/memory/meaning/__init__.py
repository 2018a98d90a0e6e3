"""Search by meaning: an embedding model in a worker, beside the search by words."""
