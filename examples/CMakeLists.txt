# Each file is a program that checks its own answer. One whose library is missing is left out.
set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "")
find_package(MPI QUIET COMPONENTS CXX)

# Open MPI within one machine, also as root and with fewer cores than ranks. It keeps memory that a leak check reports.
set(mpi_environment
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none ASAN_OPTIONS=detect_leaks=0)

function(kronkit_add_example name)
  kronkit_all_exist(can_build ${ARGN})
  if(NOT can_build)
    message(STATUS "The example ${name} is left out: it needs ${ARGN}")
    return()
  endif()

  add_executable(${name} ${name}.cu)
  kronkit_use_backend(${name})
  target_link_libraries(${name} PUBLIC ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  if(MPI::MPI_CXX IN_LIST ARGN)
    foreach(ranks 2 4)
      add_test(NAME ${name}.${ranks}_ranks COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
                                                   $<TARGET_FILE:${name}>)
      set_tests_properties(${name}.${ranks}_ranks PROPERTIES ENVIRONMENT "${mpi_environment}")
    endforeach()
  else()
    add_test(NAME ${name} COMMAND ${name})
  endif()
endfunction()

kronkit_add_example(quick_start kronkit_kron_matmul_f64)
kronkit_add_example(activation_jacobians kronkit_kron_matmul_f64 kronkit_streaming_f64)
kronkit_add_example(spin_chain kronkit_kron_matmul_c128 kronkit_chain_c128)
kronkit_add_example(transfer_maps kronkit_chain_f64)
kronkit_add_example(kalman_smoother kronkit_chain_f64)
kronkit_add_example(distributed kronkit_kron_matmul_f64 kronkit_chain_f64 MPI::MPI_CXX)
if(KRONKIT_BACKEND STREQUAL "gpu")
  kronkit_add_example(fft_convolution kronkit_streaming_c64 CUDA::cufft)
  kronkit_add_example(gaussian_process kronkit_kron_matmul_f64 kronkit_streaming_f64 CUDA::cusolver)
endif()
