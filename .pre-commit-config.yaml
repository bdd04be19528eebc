# The hooks use the locked tools in .venv, so they agree with CI.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and import-linter
        entry: make lint
        language: system
        types_or: [python, toml]
        pass_filenames: false
