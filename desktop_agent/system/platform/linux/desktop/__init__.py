"""Linux's desktops: X11, and Wayland through its portals."""
