"""Scores the steps that sources submit and gives the results to sinks. No ADK, no OpenTelemetry."""
