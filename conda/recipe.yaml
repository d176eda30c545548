# rattler-build build --recipe conda/recipe.yaml --channel conda-forge
package:
  name: gr-widelane
  version: 0.1.0

source:
  path: ..

build:
  skip: not linux
  script:
    - cmake -B out -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=$PREFIX -DPython_EXECUTABLE=$PYTHON
    - cmake --build out
    - cmake --install out

requirements:
  build:
    - ${{ compiler("cxx") }}
    - cmake >=3.25
    - ninja
  host:
    - libhwy
    - pybind11 >=2.12
    - python 3.12.*
  run:
    - click >=8.1
    - dpkt >=1.9.8
    - gnuradio-core 3.10.*
    - h5py >=3.7
    - llvmlite >=0.45
    - matplotlib-base >=3.6
    - numpy >=1.24
    - pyevtk >=1.6
    - pyfftw >=0.13
    - pynmeagps >=1.0.40
    - python
    - rasterio >=1.3
    - scipy >=1.10
    - sigmf >=1.2.9
    - tqdm >=4.64

tests:
  - script:
      - widelane doctor
      - widelane gps simulate sky --duration 0.2 --position 0,0,0
      - widelane gps receive sky.sigmf-meta

about:
  summary: Fast, complete receivers for GNU Radio 3.10, on CPU vector units and NVIDIA GPUs
  license: GPL-3.0-or-later
  license_file: LICENSE
