"""Loops: calls and answers that bring nothing new."""
