"""Where steps come from: a running ADK agent, spans, and files."""
