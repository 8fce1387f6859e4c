"""What the tasks find, as plain data with reason codes."""
