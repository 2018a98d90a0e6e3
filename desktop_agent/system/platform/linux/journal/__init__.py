"""The write journal of Linux, on seccomp user notification. It records; it confines nothing."""
