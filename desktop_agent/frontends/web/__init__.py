"""`desktop-agent serve web`: the agent in a browser."""
