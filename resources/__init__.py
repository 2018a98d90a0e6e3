"""Data shipped with Desktop Agent, installed as `desktop_agent_resources`."""
