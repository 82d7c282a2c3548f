name: query_sqlite
description: >-
  Run one read-only SQL statement on a SQLite file.
  To see its tables, run SELECT sql FROM sqlite_master.
parameters:
  type: object
  properties:
    path: {type: string, description: A database inside the working folder.}
    sql: {type: string, description: The statement.}
    max_rows: {type: integer, description: How many rows to return., minimum: 1, maximum: 10000, default: 100}
  required: [path, sql]
handler:
  python: file_tools.py:query_sqlite
  read_only: true
  timeout: 30
tests:
  - args: {path: shop.sqlite, sql: SELECT item FROM prices ORDER BY cents DESC LIMIT 1}
    cwd: _samples
    expect: {contains: coffee}
  - args: {path: shop.sqlite, sql: DELETE FROM prices}
    cwd: _samples
    expect: {error: readonly database}
