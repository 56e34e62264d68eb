kronkit_add_test(core_test HOST SOURCES checks_test.cpp exponent_test.cpp integer_test.cpp support_test.cpp views_test.cpp)
