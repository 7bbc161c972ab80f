"""What cells define. A definition is text laid over the files of the project, until it is saved."""
