"""Files: finding, reading, streaming and writing them."""
