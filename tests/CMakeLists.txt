set(INSTALL_GTEST OFF)
set(BUILD_GMOCK OFF)
FetchContent_Declare(GTest URL https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz SYSTEM
                     FIND_PACKAGE_ARGS 1.12 CONFIG)
FetchContent_MakeAvailable(GTest)

# Tells a program which types it has: KRONKIT_TYPES, unless its ONLY_TYPES property names others.
list(JOIN KRONKIT_TYPES : built_types)
set(own_types $<TARGET_PROPERTY:ONLY_TYPES>)
add_library(kronkit_element_types INTERFACE)
target_include_directories(kronkit_element_types INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(kronkit_element_types INTERFACE
                           KRONKIT_TYPES="$<IF:$<BOOL:${own_types}>,${own_types},:${built_types}>")

if(KRONKIT_BACKEND STREQUAL "emulator")
  add_subdirectory(emulator)
endif()
foreach(folder support core chain kron_matmul streaming contract docs misuse packaging libraries)
  add_subdirectory(${folder})
endforeach()
