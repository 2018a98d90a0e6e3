"""`desktop-agent serve telegram`: the agent as a Telegram bot."""
