"""A result is an Arrow table. Its agate table and its DataFrame are views made on first use."""
