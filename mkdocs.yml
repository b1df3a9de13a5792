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
  - Quick starts: [start-engineer.md, start-price-test.md, start-personalise.md, start-lab.md, start-researcher.md]
  - User guide:
      - models.md
      - results.md
      - goals.md
      - tuning.md
      - live.md
      - deploying.md
      - trust.md
      - policies.md
      - guarantees.md
      - plots.md
      - storage.md
      - optuna.md
      - alternatives.md
  - In a browser: [workbench.md, making.md, report.md, page.md, changing.md]
  - From a shell or another language: [command-line.md, service.md]
  - Research: [experiments.md, extending.md]
  - Reference: [api.md, methods.md, theory.md, tables.md, importing.md, storage-format.md, policy-format.md, limits.md, architecture.md]
  - Evidence: [benchmarks.md, reproduction.md, evidence.md]
