"""The browser that the agent drives: Chrome, Edge or Chromium, over the DevTools protocol."""
