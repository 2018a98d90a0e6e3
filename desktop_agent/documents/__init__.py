"""Reading documents and pictures. It lies below the services, so that any of them can use it."""
