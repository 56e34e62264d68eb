# How tests, examples and benchmarks are built: by nvcc, or by the host compiler against the emulator.
include(FetchContent)
find_package(CUDAToolkit 12.6 REQUIRED)
find_package(Threads REQUIRED)

set(KRONKIT_TYPES f32 f64 c64 c128 i32 i64 f16 bf16 CACHE STRING "Element types to build; fewer is quicker")
set(KRONKIT_EMULATED_CARDS 75 80 90 120 CACHE STRING "The cards as which CTest runs each emulated program")

set(CMAKE_CXX_STANDARD 17 CACHE STRING "")
set(CMAKE_CUDA_STANDARD 17 CACHE STRING "")
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_BUILD_RPATH $ORIGIN)

set(kronkit_spelling_f32 float)
set(kronkit_spelling_f64 double)
set(kronkit_spelling_c64 float2)
set(kronkit_spelling_c128 double2)
set(kronkit_spelling_i32 std::int32_t)
set(kronkit_spelling_i64 std::int64_t)
set(kronkit_spelling_f16 __half)
set(kronkit_spelling_bf16 __nv_bfloat16)

# What everything that we compile shares.
add_library(kronkit_backend INTERFACE)
target_compile_options(kronkit_backend INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra>
                                                 $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>)
if(KRONKIT_BACKEND STREQUAL "emulator")
  target_link_libraries(kronkit_backend INTERFACE kronkit_emulator)
  target_compile_options(kronkit_backend INTERFACE -O1)
else()
  target_link_libraries(kronkit_backend INTERFACE kronkit::kronkit CUDA::cudart_static Threads::Threads)
  target_include_directories(kronkit_backend SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS}/cccl)
endif()

# Compiles the target's .cu files for the backend.
function(kronkit_use_backend target)
  target_link_libraries(${target} PUBLIC kronkit_backend)
  if(KRONKIT_BACKEND STREQUAL "emulator")
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cu$")
    set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()

# kronkit_instantiate(<op> [TYPES f32 ...] [HEADER kronkit/detail/<op>/dispatch.cuh] [MACRO KRONKIT_INSTANTIATE_<OP>])
#
# Compiles an operation once per element type, as the library kronkit_<op>_<type>; kronkit_<op> stands for all of them.
# Whatever links one is built with KRONKIT_SEPARATE_COMPILATION.
function(kronkit_instantiate operation)
  string(TOUPPER ${operation} upper)
  cmake_parse_arguments(arg "" "HEADER;MACRO" "TYPES" HEADER kronkit/detail/${operation}/dispatch.cuh
                        MACRO KRONKIT_INSTANTIATE_${upper} ${ARGN})
  add_library(kronkit_${operation} INTERFACE)
  foreach(type IN LISTS KRONKIT_TYPES)
    if(arg_TYPES AND NOT type IN_LIST arg_TYPES)
      continue()
    endif()
    set(library kronkit_${operation}_${type})
    set(source ${PROJECT_BINARY_DIR}/instances/${operation}_${type}.cu)
    file(CONFIGURE OUTPUT ${source} CONTENT "#include <${arg_HEADER}>\n\n${arg_MACRO}(${kronkit_spelling_${type}});\n")
    add_library(${library} STATIC EXCLUDE_FROM_ALL ${source})
    kronkit_use_backend(${library})
    target_compile_definitions(${library} INTERFACE KRONKIT_SEPARATE_COMPILATION)
    target_link_libraries(kronkit_${operation} INTERFACE ${library})
  endforeach()
endfunction()

# Sets `result` to whether all the libraries exist. kronkit_chain_f64 does not, if KRONKIT_TYPES leaves out f64.
function(kronkit_all_exist result)
  set(${result} TRUE PARENT_SCOPE)
  foreach(library IN LISTS ARGN)
    if(NOT TARGET ${library})
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# kronkit_add_test(<name>_test [HOST] SOURCES ... [LINK kronkit_<op> ...])
#
# A GoogleTest program in <build>/bin. On the emulator CTest runs it as each card, unless it is a HOST test.
function(kronkit_add_test name)
  cmake_parse_arguments(arg "HOST" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  kronkit_use_backend(${name})
  target_link_libraries(${name} PUBLIC ${arg_LINK} kronkit_test_support GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  if(arg_HOST OR KRONKIT_BACKEND STREQUAL "gpu")
    add_test(NAME ${name} COMMAND ${name})
  else()
    foreach(card IN LISTS KRONKIT_EMULATED_CARDS)
      add_test(NAME ${name}.sm_${card} COMMAND ${name})
      set_tests_properties(${name}.sm_${card} PROPERTIES ENVIRONMENT KRONKIT_EMULATOR_SM=${card})
    endforeach()
  endif()
endfunction()
