name: list_files
description: List the files under a folder, at any depth. Secrets and what git ignores are left out.
parameters:
  type: object
  properties:
    folder: {type: string, description: A folder inside the working folder., default: "."}
    name: {type: string, description: "A glob for the file's name, such as *.py.", default: "*"}
    include_ignored: {type: boolean, description: Also take the files that git ignores., default: false}
handler:
  python: file_tools.py:list_files
  read_only: true
tests:
  - args: {name: "*.txt"}
    cwd: _samples
    expect: {equals: shopping.txt}
  - args: {folder: ..}
    cwd: _samples
    expect: {error: outside the working folder}
