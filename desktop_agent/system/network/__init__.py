"""The ways in and out of a sandbox's loopback: a proxy to the web, and forwarded ports."""
