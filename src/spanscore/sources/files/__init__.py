"""Files: telling their format, and the formats that hold conversations."""
