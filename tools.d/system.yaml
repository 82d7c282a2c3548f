# A namespace groups tools. These two are called system.info and system.disk_space.
type: namespace
name: system
description: Facts about this computer.
tools:
  - name: info
    description: Tell the operating system, its version and the processor type.
    handler:
      shell: uname -srm
      read_only: true
    tests:
      - args: {}
        expect: {matches: Linux|Darwin}

  - name: disk_space
    description: Tell how much space is used and free on the disk that holds the working folder.
    defer_loading: true  # costs no tokens until the model searches for it
    handler:
      shell: df -h .
      read_only: true
    tests:
      - args: {}
        expect: {contains: "%"}
