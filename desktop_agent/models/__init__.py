"""Language models, at servers and embedded. `registry.Models` is the way in."""
