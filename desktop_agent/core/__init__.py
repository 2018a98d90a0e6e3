"""The vocabulary and the agent loop. Imports no Qt, SDK or database."""
