project:
  type: website
  output-dir: _docs

format:
  html:
    theme: cosmo
    toc: true
    grid:
      body-width: 950px

website:
  title: tensorclust_nb
  search: true
  sidebar:
    style: floating
    collapse-level: 2
    contents:
      - index.ipynb
      - section: Tutorials
        contents:
          - tutorials/start.ipynb
          - tutorials/countries.ipynb
          - tutorials/brains.ipynb
          - tutorials/spectra.ipynb
          - tutorials/assay.ipynb
      - section: How to
        contents: how_to/*.ipynb
      - section: Measured
        contents: measured/*.ipynb
      - section: Papers
        contents: papers/*.ipynb
      - reference.ipynb
      - section: Internals
        contents: api
