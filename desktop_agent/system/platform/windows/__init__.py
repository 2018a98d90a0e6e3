"""Windows: PowerShell and job objects."""
