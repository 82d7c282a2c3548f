- id: toolrun-validate
  name: toolrun validate
  description: Check toolrun's tool files, without running any handler.
  entry: toolrun validate
  language: python
  # The whole folder is checked, since names must be unique across files and handlers live in other files.
  args: [tools.d]
  pass_filenames: false
  always_run: true
