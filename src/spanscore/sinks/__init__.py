"""Where results go: spans, the recording, metrics, log events and drift alarms."""
