"""Files that hold no runs: cases, labelled rows and exported eval sets."""
