"""The Jinja of a query cell: its variables, and which line wrote each line of SQL."""
