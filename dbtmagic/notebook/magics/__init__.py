"""The IPython side: parse a line, call the session, show what comes back."""
