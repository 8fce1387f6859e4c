"""Files, frames and services' responses, read as tables with roles, and written back."""
