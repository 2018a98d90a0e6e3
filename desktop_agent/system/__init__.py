"""The operating system: child processes, sandbox, path rules, downloads."""
