# A project that has only C at its top, and takes rdmarpc from a git URL.
cmake_minimum_required(VERSION 3.25)
project(consumer C)

include(FetchContent)
FetchContent_Declare(rdmarpc GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
FetchContent_MakeAvailable(rdmarpc)

add_executable(c_only examples/c_api.c)
target_link_libraries(c_only PRIVATE rdmarpc::rdmarpc)
add_subdirectory(examples)
