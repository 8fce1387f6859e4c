"""Work on data that is not held whole: large files, lazy frames and SQL."""
