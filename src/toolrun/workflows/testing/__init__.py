"""`test`: the tests in tool files."""
