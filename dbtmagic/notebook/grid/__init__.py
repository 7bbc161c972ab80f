"""A result for the extension's grid: what is saved in the output, and the rows that it asks for later."""
