cmake_minimum_required(VERSION 3.25)
project(gr-widelane LANGUAGES CXX)

option(WIDELANE_WERROR "Treat compiler warnings as errors" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

# Left alone, find_package(Python) may pick an interpreter that has no GNU Radio.
if(NOT Python_EXECUTABLE)
  function(has_gnuradio result candidate)
    execute_process(COMMAND "${candidate}" -c "import gnuradio.gr" RESULT_VARIABLE failed ERROR_QUIET)
    if(failed)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()
  find_program(Python_EXECUTABLE python3 VALIDATOR has_gnuradio REQUIRED)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import pybind11; print(pybind11.get_cmake_dir())"
                OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 2.12 CONFIG REQUIRED PATHS "${pybind11_hint}")
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import sys; print(sys.base_prefix)"
                OUTPUT_VARIABLE python_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(hwy 1.0.3 CONFIG HINTS "${python_prefix}")
if(NOT hwy_FOUND)
  message(FATAL_ERROR "Highway is missing: install libhwy-dev (apt) or libhwy (conda-forge).")
endif()
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS lib/*.cc)
list(FILTER sources EXCLUDE REGEX "/bind[a-z_]*\\.cc$")  # lib/module.cc includes them
pybind11_add_module(_widelane NO_EXTRAS ${sources})
target_include_directories(_widelane PRIVATE include lib)
target_link_libraries(_widelane PRIVATE hwy::hwy Threads::Threads)
target_compile_options(_widelane PRIVATE -Wall -Wextra -fno-math-errno $<$<BOOL:${WIDELANE_WERROR}>:-Werror>)
# Highway's scalar target lacks interleaves, so its 128-bit emulation is the fall-back. The kernels
# gain nothing from the AVX-512 extensions, and keep vectors in arrays, which SVE and RVV forbid.
target_compile_definitions(_widelane PRIVATE HWY_BROKEN_EMU128=0
  "HWY_DISABLED_TARGETS=((HWY_AVX3-1)|HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
# The compiler vectorises these files' arithmetic only if it may compute both sides of a choice.
set_source_files_properties(lib/radar/sar/pairs.cc PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
set_target_properties(_widelane PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
  set(python_dir .)
  set(data_dir "${SKBUILD_DATA_DIR}/share")
else()
  # By default everything goes where pip would put it for this Python.
  execute_process(COMMAND "${Python_EXECUTABLE}" -c
                  "import sysconfig as s; print(s.get_path('data'), s.get_path('platlib'), sep=';')"
                  OUTPUT_VARIABLE scheme OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(POP_FRONT scheme scheme_prefix scheme_packages)
  if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
    set_property(CACHE CMAKE_INSTALL_PREFIX PROPERTY VALUE "${scheme_prefix}")
  endif()
  file(RELATIVE_PATH scheme_packages "${scheme_prefix}" "${scheme_packages}")
  set(WIDELANE_PYTHON_DIR "${scheme_packages}" CACHE STRING "Where the Python packages are installed")
  set(python_dir "${WIDELANE_PYTHON_DIR}")
  set(data_dir share)
  cmake_path(ABSOLUTE_PATH python_dir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" OUTPUT_VARIABLE packages)
  file(RELATIVE_PATH packages_from_bin "${CMAKE_INSTALL_PREFIX}/bin" "${packages}")
  configure_file(tools/widelane.in widelane @ONLY)
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/widelane" DESTINATION bin)
endif()

# The `native` component is all that a checkout needs beside python/.
install(TARGETS _widelane DESTINATION "${python_dir}" COMPONENT native)
install(DIRECTORY lib/ DESTINATION "${python_dir}/_widelane_cuda" COMPONENT native
        FILES_MATCHING PATTERN "*.cu")
install(DIRECTORY include/ DESTINATION "${python_dir}/_widelane_cuda" COMPONENT native)
install(DIRECTORY python/ DESTINATION "${python_dir}" FILES_MATCHING PATTERN "*.py" PATTERN "*.txt"
        PATTERN "*.npz" PATTERN __pycache__ EXCLUDE)
install(DIRECTORY grc/ DESTINATION "${data_dir}/gnuradio/grc/blocks")
install(DIRECTORY examples/ DESTINATION "${data_dir}/gnuradio/examples/widelane"
        FILES_MATCHING PATTERN "*.grc" PATTERN "*.py")
