# This runs whatever the model writes. `allow` lets it change only the working folder, and keeps it from
# your home folder and the network; add `network: true` for installing. `confirm` shows you each command first.
name: run_command
description: Run a bash command in the working folder, and return what it prints.
parameters:
  type: object
  properties:
    command: {type: string, description: The command. It gets no input and no terminal.}
  required: [command]
handler:
  shell: bash -c "$ARG_COMMAND"
  allow: {write: [.]}
  confirm: true
tests:
  - args: {command: echo one two | wc -w}
    expect: {contains: "2"}
  - args: {command: exit 3}
    expect: {error: true}
