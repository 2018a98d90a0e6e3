"""The viewer, which shows documents as pages and workbooks as sheets."""
