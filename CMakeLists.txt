cmake_minimum_required(VERSION 3.25)

# The version is read in cmake/install.cmake. Here it would become that of a parent project which has none.
project(kronkit DESCRIPTION "Kronecker products and ordered matrix chains for CUDA" LANGUAGES NONE)

add_library(kronkit INTERFACE)
add_library(kronkit::kronkit ALIAS kronkit)
target_include_directories(kronkit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(kronkit INTERFACE cxx_std_17 cuda_std_17)

# A parent project gets the target and nothing else: no language, setting, test or install rule.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

enable_language(CXX)
include(cmake/install.cmake)

set(KRONKIT_BACKEND none CACHE STRING "Where tests and examples run: gpu, emulator, or none to build neither")
set_property(CACHE KRONKIT_BACKEND PROPERTY STRINGS none gpu emulator)
if(KRONKIT_BACKEND STREQUAL "none")
  return()
elseif(KRONKIT_BACKEND STREQUAL "gpu")
  enable_language(CUDA)
  # "native" leaves out wgmma.
  if(CMAKE_CUDA_ARCHITECTURES STREQUAL "native" AND CMAKE_CUDA_ARCHITECTURES_NATIVE STREQUAL "90-real")
    set(CMAKE_CUDA_ARCHITECTURES 90a-real)
  endif()
elseif(NOT KRONKIT_BACKEND STREQUAL "emulator")
  message(FATAL_ERROR "KRONKIT_BACKEND is '${KRONKIT_BACKEND}'; choose gpu, emulator or none.")
endif()

enable_testing()
include(cmake/programs.cmake)
add_subdirectory(tests)
add_subdirectory(examples)
if(KRONKIT_BACKEND STREQUAL "gpu")
  add_subdirectory(bench)
endif()
