"""Using ADK: running an agent through a conversation, and the scores as eval metrics."""
