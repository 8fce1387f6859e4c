"""The checking page: a web server on a lane, for its checkers, its lead and programs."""
