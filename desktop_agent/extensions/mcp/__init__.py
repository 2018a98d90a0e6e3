"""The MCP client. `servers.Servers` is the way in; only `link` imports the SDK."""
