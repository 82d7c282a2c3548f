name: create_file
description: Create a text file, and any folders that it needs. Never overwrites a file.
parameters:
  type: object
  properties:
    path: {type: string, description: A new path inside the working folder.}
    content: {type: string, description: The whole text of the file.}
  required: [path, content]
handler:
  python: file_tools.py:create_file
  preview: file_previews.py:create_file
  confirm: true
tests:
  - args: {path: shopping.txt, content: nothing}
    cwd: _samples
    expect: {error: File exists}
