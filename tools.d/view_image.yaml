name: view_image
description: Look at a PNG, JPEG, GIF or WebP image.
parameters:
  type: object
  properties:
    path: {type: string, description: An image inside the working folder.}
  required: [path]
handler:
  python: file_tools.py:view_image
  read_only: true
tests:
  - args: {path: square.png}
    cwd: _samples
  - args: {path: shopping.txt}
    cwd: _samples
    expect: {error: not a PNG}
