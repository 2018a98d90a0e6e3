"""The MCP client. Start at `servers.Servers`; the SDK loads only with `connection`."""
