- id: shapelsp
  name: shapelsp
  description: Checks shape annotations and compile-hostile code, and what the change breaks in other files
  entry: shapelsp check --dependents
  language: python
  types_or: [python, pyi, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"

- id: shapelsp-fix
  name: shapelsp --fix
  description: Applies the safe fixes, then checks as the shapelsp hook does
  entry: shapelsp check --dependents --fix
  language: python
  types_or: [python, pyi, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
