name: search_files
description: Find the lines that match a regular expression in the UTF-8 text files under a folder.
parameters:
  type: object
  properties:
    pattern: {type: string, description: A Python regular expression. Start it with (?i) to ignore case.}
    folder: {type: string, description: A folder inside the working folder., default: "."}
  required: [pattern]
handler:
  python: file_tools.py:search_files
  read_only: true
tests:
  - args: {pattern: milk$}
    cwd: _samples
    expect: {equals: "shopping.txt:2:oat milk"}
