site_name: kernelbandits
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            heading_level: 3
            filters: ["!^_"]
markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Quick starts: [start-engineer.md, start-price-test.md, start-lab.md, start-researcher.md]
  - Guides:
      - models.md
      - policies.md
      - results.md
      - trust.md
      - goals.md
      - live.md
      - service.md
      - page.md
      - command-line.md
      - tables.md
      - storage.md
      - plots.md
      - optuna.md
      - experiments.md
      - extending.md
  - What holds: [guarantees.md, limits.md, alternatives.md]
  - Measurements: [benchmarks.md, reproduction.md, evidence.md]
  - Reference: [api.md, architecture.md]
