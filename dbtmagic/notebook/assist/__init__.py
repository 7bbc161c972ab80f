"""Completion and help for dbt cells, in any front end. Neither renders a cell nor runs its statements."""
