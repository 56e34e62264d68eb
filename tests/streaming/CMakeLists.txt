kronkit_instantiate(streaming)

if(f32 IN_LIST KRONKIT_TYPES AND c64 IN_LIST KRONKIT_TYPES AND i32 IN_LIST KRONKIT_TYPES)
  kronkit_add_test(streaming_test SOURCES plan_test.cpp diag_test.cu kron_test.cu multiply_test.cu
                   LINK kronkit_streaming)
else()
  message(STATUS "streaming_test is left out: it needs f32, c64 and i32 in KRONKIT_TYPES")
endif()
