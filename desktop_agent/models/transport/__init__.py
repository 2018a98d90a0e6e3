"""HTTP to model servers: connections, proxies, event streams and errors."""
