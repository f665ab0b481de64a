site_name: evojax_elm
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: { check_paths: true }
  - toc: { permalink: true, toc_depth: 3 }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/griffe_structs.py]
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_options: { warnings: false }
exclude_docs: "*.py"

nav:
  - index.md
  - choosing.md
  - coming-from.md
  - examples.md
  - Using it:
      - running.md
      - tasks.md
      - command-line.md
      - batch-jobs.md
      - export.md
      - extending.md
  - Families:
      - neat.md
      - neat-python.md
      - evolution-strategies.md
      - quality-diversity.md
      - sodarace.md
      - programs.md
      - diffusion.md
      - refining.md
  - Inside:
      - performance.md
      - architecture.md
      - run-directory.md
  - API:
      - api/engine.md
      - api/protocols.md
      - api/encodings.md
      - api/neat.md
      - api/es.md
      - api/qd.md
      - api/tasks.md
      - api/programs.md
      - api/diffusion.md
      - api/refining.md
      - api/results.md
