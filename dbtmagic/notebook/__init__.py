"""The IPython front end: magics, completion and help, and the kernel's side of the extension."""
