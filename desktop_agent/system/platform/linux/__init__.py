"""Linux: bubblewrap, /proc and ptrace."""
