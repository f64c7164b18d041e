# The checks of .ci/run, with the tools of the "dev" extra.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff check, entry: ruff check, language: system, types_or: [python, jupyter]}
      - {id: format, name: ruff format, entry: ruff format --check, language: system, types_or: [python, jupyter]}
      - {id: mypy, name: mypy, entry: mypy, language: system, types: [python], pass_filenames: false}
      - {id: layers, name: import layers, entry: lint-imports --no-cache, language: system, types: [python], pass_filenames: false}
