"""The neutral record of a run: frozen steps, how sources build them, and their codec."""
