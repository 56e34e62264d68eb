set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
FetchContent_Declare(benchmark URL https://github.com/google/benchmark/archive/refs/tags/v1.9.1.tar.gz SYSTEM
                     FIND_PACKAGE_ARGS 1.7 CONFIG)
FetchContent_MakeAvailable(benchmark)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The case lists are embedded, so that a program can be copied to another machine.
file(GLOB case_lists CONFIGURE_DEPENDS cases/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${case_lists})
foreach(path IN LISTS case_lists)
  cmake_path(GET path STEM suite)
  file(READ ${path} text)
  string(APPEND entries "{\"${suite}\", R\"cases(${text})cases\"},\n")
endforeach()
file(CONFIGURE OUTPUT case_lists.inc CONTENT "@entries@" @ONLY)

add_library(kronkit_bench_support STATIC support/cases.cpp support/results.cpp support/ceilings.cu support/trial.cu)
kronkit_use_backend(kronkit_bench_support)
target_include_directories(kronkit_bench_support PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(kronkit_bench_support PUBLIC $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
target_link_libraries(kronkit_bench_support PUBLIC kronkit_element_types CUDA::cublas)

# bench_<name> runs the suites of <name>.cu, and bench_all those of every file.
add_library(kronkit_bench_main OBJECT support/main.cpp)
target_link_libraries(kronkit_bench_main PUBLIC kronkit_bench_support benchmark::benchmark)
add_executable(bench_all)
target_link_libraries(bench_all PRIVATE kronkit_bench_main)

# Of the libraries, those whose element type is left out are skipped, as their cases are.
function(kronkit_add_benchmark name)
  add_library(suite_${name} OBJECT ${name}.cu)
  target_link_libraries(suite_${name} PUBLIC kronkit_bench_support)
  foreach(library IN LISTS ARGN)
    target_link_libraries(suite_${name} PUBLIC $<TARGET_NAME_IF_EXISTS:${library}>)
  endforeach()
  add_executable(bench_${name} EXCLUDE_FROM_ALL)
  target_link_libraries(bench_${name} PRIVATE suite_${name} kronkit_bench_main)
  target_link_libraries(bench_all PRIVATE suite_${name})
endfunction()

kronkit_add_benchmark(block_chain)
kronkit_add_benchmark(chain kronkit_chain_f32 kronkit_chain_f64 kronkit_chain_c128)
kronkit_add_benchmark(diag_embed kronkit_streaming)
kronkit_add_benchmark(kron kronkit_streaming)
kronkit_add_benchmark(kron_matmul kronkit_kron_matmul_f32 kronkit_kron_matmul_f64 kronkit_kron_matmul_c64
                      kronkit_kron_matmul_c128 kronkit_kron_matmul_f16 kronkit_kron_matmul_bf16)
kronkit_add_benchmark(multiply kronkit_streaming)

if(TARGET kronkit_kron_matmul_f32)
  add_executable(bench_math_modes math_modes.cu)
  target_link_libraries(bench_math_modes PRIVATE kronkit_bench_support kronkit_kron_matmul_f32)
endif()
