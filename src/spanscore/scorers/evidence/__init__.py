"""What a session showed its models, kept as compact text, and the search for a value in it."""
