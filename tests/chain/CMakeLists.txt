kronkit_instantiate(chain TYPES f32 f64 c64 c128 i32 i64)

# Tests that are not typed use these.
if(TARGET kronkit_chain_f64 AND TARGET kronkit_chain_f32 AND TARGET kronkit_chain_c128 AND TARGET kronkit_chain_i64)
  set(untyped_tests contract_test.cu)
endif()
kronkit_add_test(chain_test SOURCES products_test.cu exponent_test.cu uneven_growth_test.cu ordered_test.cu
                 ${untyped_tests} LINK kronkit_chain)
kronkit_add_test(block_chain_test SOURCES block_test.cu small_matrix_test.cu)
