"""Model servers, the embedded model and their catalogue."""
