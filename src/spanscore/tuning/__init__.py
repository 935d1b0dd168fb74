"""From false alarms to the settings that stop them."""
