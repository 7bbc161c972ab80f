"""Static views, as text and HTML, that read well with no extension."""
