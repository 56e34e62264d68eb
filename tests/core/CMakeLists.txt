kronkit_add_test(core_test HOST SOURCES checks_test.cpp exponent_test.cpp integer_test.cpp support_test.cpp views_test.cpp)
# Views must also be made where CCCL checks its preconditions.
target_compile_definitions(core_test PRIVATE CCCL_ENABLE_ASSERTIONS)
