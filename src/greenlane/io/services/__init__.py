"""Other tools' responses and tables, one file each."""
