# Link kronkit_emulator, and compile .cu files as C++, to run them on the CPU.
find_package(Threads REQUIRED)

# The stand-ins shadow the library's headers, so they go before the include path of any target that links them.
add_library(kronkit_emulator STATIC src/runtime.cpp src/scheduler.cpp src/tensor_cores.cpp src/wgmma.cpp)
target_include_directories(kronkit_emulator PUBLIC include ${PROJECT_SOURCE_DIR}/include)
target_include_directories(kronkit_emulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
foreach(directory IN LISTS CUDAToolkit_INCLUDE_DIRS)
  target_include_directories(kronkit_emulator SYSTEM PUBLIC ${directory}/cccl)
endforeach()
target_compile_features(kronkit_emulator PUBLIC cxx_std_17)
target_compile_definitions(kronkit_emulator PUBLIC KRONKIT_EMULATOR)
target_link_libraries(kronkit_emulator PUBLIC Threads::Threads)

# The scheduler is not instrumented: it runs at every barrier, and switches stacks.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(
  kronkit_emulator
  PUBLIC -fno-strict-aliasing
  PRIVATE -O2
  INTERFACE ${sanitizers} -Wno-unknown-pragmas "SHELL:-include cuda_runtime.h")
target_link_options(kronkit_emulator INTERFACE ${sanitizers})

add_executable(emulator_test emulator_test.cpp)
target_link_libraries(emulator_test PRIVATE kronkit_emulator GTest::gtest_main)
add_test(NAME emulator_test COMMAND emulator_test)
