"""`spanscore serve`: OTLP in, scores added, OTLP out."""
