name: read_file
description: Read a UTF-8 text file, or a part of it.
parameters:
  type: object
  properties:
    path: {type: string, description: A file inside the working folder.}
    first_line: {type: integer, description: The line to start at., minimum: 1, default: 1}
    max_lines: {type: integer, description: How many lines to read., minimum: 1, default: 1000}
  required: [path]
handler:
  python: file_tools.py:read_file
  read_only: true
tests:
  - args: {path: shopping.txt}
    cwd: _samples
    expect: {contains: oat milk}
  - args: {path: .env}
    expect: {error: off limits}
  - prompt: Show me the file notes/todo.txt.
    expect: {args: {path: notes/todo.txt}}
