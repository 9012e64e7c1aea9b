name: credcov
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip>=25.1
  - pip: # conda-forge lacks Python 3.15 builds of some of the libraries
      - -e .
