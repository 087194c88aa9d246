project:
  type: website
  output-dir: _docs
  render: ["**/*.ipynb"] # the tables in measured/results are no pages

format:
  html:
    theme: cosmo
    toc: true
    tbl-colwidths: false # let the content set the widths
    html-math-method: mathml # needs no network
    grid:
      body-width: 950px
      margin-width: 190px
    include-in-header:
      text: |
        <style>
          main pre, main pre.sourceCode { font-size: 0.78rem !important }
          main .cell-output pre code { white-space: pre-wrap }
          main table.table { margin-bottom: 1.2rem }
          main td a, main td code { overflow-wrap: normal; word-break: normal }
        </style>

website:
  title: tensorclust_nb
  search: true
  sidebar:
    style: floating
    collapse-level: 2
    contents:
      - { text: Home, href: index.ipynb }
      - section: Tutorials
        contents:
          - tutorials/start.ipynb
          - { text: A patient cohort, href: tutorials/cohort.ipynb }
          - { text: A whole study, href: tutorials/study.ipynb }
          - { text: Countries, href: tutorials/countries.ipynb }
          - { text: Brains, href: tutorials/brains.ipynb }
          - { text: Spectra, href: tutorials/spectra.ipynb }
          - { text: An assay with gaps, href: tutorials/assay.ipynb }
      - section: How to
        contents: how_to/*.ipynb
      - section: Measured
        contents: measured/*.ipynb
      - section: Papers
        contents: papers/*.ipynb
      - reference.ipynb
      - glossary.ipynb
      - section: Internals
        contents:
          - section: Foundations
            contents: api/*.ipynb
          - section: Tensors
            contents: api/tensor/*.ipynb
          - section: Input
            contents: api/tensor/input/*.ipynb
          - section: Kinds of array
            contents: api/tensor/kinds/*.ipynb
          - section: Tiling
            contents: api/tensor/tiling/*.ipynb
          - section: Kernels
            contents: api/tensor/kernels/*.ipynb
          - section: Fused lasso
            contents: api/fuse/*.ipynb
          - section: Weight graphs
            contents: api/graphs/*.ipynb
          - section: Clustering
            contents: api/clustering/*.ipynb
          - section: Data sets
            contents: api/datasets/*.ipynb
          - section: CP models
            contents: api/cp/*.ipynb
          - section: Slice spectra
            contents: api/msc/*.ipynb
          - section: Representations
            contents: api/representations/*.ipynb
          - section: Selectors
            contents: api/selectors/*.ipynb
          - section: The default method
            contents: api/partition/*.ipynb
          - section: Other methods
            contents: api/methods/*.ipynb
          - section: Block pursuit
            contents: api/methods/pursuit/*.ipynb
          - section: Results
            contents: api/results/*.ipynb
          - section: Statistics
            contents: api/results/statistics/*.ipynb
          - section: Saving
            contents: api/results/saving/*.ipynb
          - section: Plugins
            contents: api/plugins/*.ipynb
          - section: Estimators
            contents: api/estimators/*.ipynb
          - section: What estimators share
            contents: api/estimators/shared/*.ipynb
          - section: Reading files
            contents: api/io/*.ipynb
          - section: Plots
            contents: api/plots/*.ipynb
          - section: Report
            contents: api/report/*.ipynb
          - section: Command line
            contents: api/cli/*.ipynb
