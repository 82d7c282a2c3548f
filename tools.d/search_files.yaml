name: search_files
description: >-
  Find the lines that match a regular expression in the text files under a folder.
  Secrets and what git ignores are left out.
parameters:
  type: object
  properties:
    pattern: {type: string, description: A Python regular expression. Start it with (?i) to ignore case.}
    folder: {type: string, description: A folder inside the working folder., default: "."}
    include_ignored: {type: boolean, description: Also take the files that git ignores., default: false}
  required: [pattern]
handler:
  python: file_tools.py:search_files
  read_only: true
  timeout: 60  # also ends a pattern that backtracks for ever
tests:
  - args: {pattern: milk$}
    cwd: _samples
    expect: {contains: "shopping.txt:2:oat milk"}
