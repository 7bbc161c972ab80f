"""The verbs for seeing inside."""
