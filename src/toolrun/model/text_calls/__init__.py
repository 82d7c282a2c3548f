"""Calls that travel as text: for an endpoint with no tool support, or a server that did not parse one."""
