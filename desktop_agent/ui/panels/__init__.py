"""The sidebars: conversations on the left; memory, tasks, jobs and notes on the right."""
