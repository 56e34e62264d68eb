kronkit_instantiate(kron_matmul)

set(products product_case.cu products_test.cpp kernels_test.cpp)
kronkit_add_test(kron_matmul_test SOURCES ${products} interface_test.cu errors_test.cu range_test.cu math_modes_test.cu
                 LINK kronkit_kron_matmul)

kronkit_add_test(kron_matmul_plan_test HOST SOURCES plan_test.cu)

if(KRONKIT_BACKEND STREQUAL "emulator")
  kronkit_add_test(kron_matmul_old_driver_test HOST SOURCES old_driver_test.cu LINK kronkit_kron_matmul_f32)
else()
  kronkit_add_test(kron_matmul_hardware_test SOURCES hardware_test.cu LINK kronkit_kron_matmul_f32 CUDA::cuda_driver)
  kronkit_add_test(kron_matmul_cublas_test SOURCES product_case.cu cublas_test.cu LINK kronkit_kron_matmul CUDA::cublas)

  # Built for one old card, as PTX that a newer one compiles when it loads it. Each has the types whose kernels differ.
  foreach(build IN ITEMS "75;:f32:f64" "80;:f64:bf16")
    list(POP_FRONT build card)
    kronkit_add_test(kron_matmul_sm_${card}_test SOURCES ${products})
    set_target_properties(kron_matmul_sm_${card}_test PROPERTIES CUDA_ARCHITECTURES ${card}-virtual ONLY_TYPES ${build})
  endforeach()
endif()
