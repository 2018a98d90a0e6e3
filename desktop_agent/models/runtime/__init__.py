"""The embedded runtime: its catalogue of models, their download, and llama.cpp."""
