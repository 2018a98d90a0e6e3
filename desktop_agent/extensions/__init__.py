"""Plugins, the plugin builder, MCP servers and skills."""
