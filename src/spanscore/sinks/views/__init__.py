"""Scores in the backends' own score views, written through their APIs."""
