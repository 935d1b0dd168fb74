"""Spans in any encoding, and the runs that they hold."""
