site_name: monai_align
site_description: Chest X-ray report generation with AlignTransformer. Research drafts, not diagnoses.
# The repository is the site's source, so that one link works in both.
docs_dir: .
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/CONTRIBUTING.md
  !/docs/
  !/bundle/docs/
  !/tutorials/*.ipynb
  !/assets/
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - same-dir
  - mkdocs-jupyter:
      include: ["*.ipynb"]
      cache: false
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            filters: ["!^_", "^__call__$"]

nav:
  - README.md
  - For a researcher:
      - docs/research.md
      - docs/training.md
      - docs/models.md
      - docs/evaluation.md
      - docs/results.md
  - For a hospital:
      - docs/hospital.md
      - docs/calibration.md
      - docs/worklist.md
      - docs/context.md
      - docs/monai-label.md
  - Tutorials:
      - tutorials/1_report_and_heat_maps.ipynb
      - tutorials/2_train_and_judge.ipynb
      - tutorials/3_fine_tune.ipynb
      - tutorials/4_building_blocks.ipynb
      - tutorials/5_monai_label.ipynb
      - tutorials/6_table_for_a_paper.ipynb
  - Reference:
      - bundle/docs/README.md
      - docs/inference.md
      - docs/statements.md
      - docs/image-check.md
      - docs/data.md
      - docs/labeler.md
      - docs/architecture.md
      - docs/model-folder.md
      - docs/scaling.md
      - docs/export.md
      - docs/api.md
      - CHANGELOG.md
      - CONTRIBUTING.md
