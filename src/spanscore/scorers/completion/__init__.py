"""Whether a run ended with something that its user can use."""
