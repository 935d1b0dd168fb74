"""A running ADK agent: the taps that emit its steps, the guard, and replay."""
