"""The sandbox of a Linux that has no user namespaces: Landlock, seccomp and a guard process.

Landlock can allow a folder, but cannot take a secret or a git hook out of it, and does not stop
chmod, utime or xattr calls. So the command may change nothing itself. Each such call, and each
`open`, stops; the guard checks it, and makes it in the command's place. Nothing that was checked
in the command's memory is ever read again by the kernel.
"""
