site_name: Ropewalk
site_dir: build/site
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false}
markdown_extensions: [{toc: {permalink: true}}]
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: null
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - Tutorials: [tutorials/kernel.md, tutorials/model.md, tutorials/board.md]
  - How-to guides:
      - how-to/filters.md
      - how-to/import.md
      - how-to/explore.md
      - how-to/language-models.md
      - how-to/onnx.md
      - how-to/fpga.md
      - how-to/driver.md
      - how-to/boards.md
      - how-to/python.md
      - how-to/extending.md
  - Reference:
      - reference/commands.md
      - reference/configs.md
      - reference/config-reference.md
      - reference/formats.md
      - reference/array.md
      - reference/recurrences.md
      - reference/axi.md
      - reference/array-accelerator.md
      - reference/rope.md
      - reference/vector.md
      - reference/system.md
      - reference/command-table.md
      - reference/sequencer.md
      - reference/assembly.md
      - reference/python-programs.md
      - reference/encoding.md
      - reference/workloads.md
      - reference/api.md
      - reference/limits.md
      - reference/performance.md
  - Explanation:
      - explanation/space-time.md
      - explanation/numerics.md
      - explanation/architecture.md
      - explanation/verification.md
      - explanation/comparison.md
  - glossary.md
  - contributing.md
