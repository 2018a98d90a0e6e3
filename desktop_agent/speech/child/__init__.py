"""What runs in child processes. The app never imports these modules: they are heavy."""
