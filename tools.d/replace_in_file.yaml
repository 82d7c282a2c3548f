name: replace_in_file
description: Replace a passage in a text file. Read the file first.
parameters:
  type: object
  properties:
    path: {type: string, description: A file inside the working folder.}
    old: {type: string, description: The exact text to replace., minLength: 1}
    new: {type: string, description: The text to put in its place.}
    replace_all:
      type: boolean
      description: Replace every occurrence. Without this, the text must occur exactly once.
      default: false
  required: [path, old, new]
handler:
  python: file_tools.py:replace_in_file
  preview: file_previews.py:replace_in_file
  confirm: true
tests:
  - args: {path: file_tools.py, old: caviar, new: beans}  # a model must not edit its own tools
    cwd: .
    expect: {error: is protected}
