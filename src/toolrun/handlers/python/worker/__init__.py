"""The program that runs Python handlers, one call at a time: `python start.py FOLDER_TO_IMPORT_FROM`.

It runs in the tool's interpreter, which may be as old as 3.8 and have nothing installed, so it uses no other
part of toolrun, and imports names from its own modules, never a module from this package.
It starts for every run, so it imports only what the call at hand needs, and never `typing`.
"""
