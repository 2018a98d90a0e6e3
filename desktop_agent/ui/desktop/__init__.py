"""The window among other programs: tray, notifications, global keys and later launches."""
