"""Linux: bubblewrap, Landlock, /proc and ptrace."""
