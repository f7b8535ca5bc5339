cmake_minimum_required(VERSION 3.25)
project(rdmarpc VERSION 0.2.0 DESCRIPTION "ONC RPC over RDMA in user space" LANGUAGES C CXX)

# It rises when a program that was compiled against the last release would no longer run.
set(soversion 1)

# Tests are built by default where they can be.
set(tests_default OFF)
if(PROJECT_IS_TOP_LEVEL)
  find_package(Catch2 QUIET)
  find_path(RDMARPC_PCAP_HEADERS pcap/pcap.h)
  if(Catch2_FOUND AND RDMARPC_PCAP_HEADERS)
    set(tests_default ON)
  endif()
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
    set(CMAKE_CXX_FLAGS_RELEASE -O2 CACHE STRING "" FORCE)
    # A whole build then takes half as long. For editing, "./dev check" has a tree without this.
    set(CMAKE_UNITY_BUILD ON CACHE BOOL "")
    set(CMAKE_UNITY_BUILD_BATCH_SIZE 24 CACHE STRING "")
    set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON CACHE BOOL "")
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
option(RDMARPC_PROGRAMS "Build rdmarpcd and rdmarpc" ${PROJECT_IS_TOP_LEVEL})
option(RDMARPC_TESTS "Build the tests, which need the programs" ${tests_default})
option(RDMARPC_INSTALL "Make install rules" ${PROJECT_IS_TOP_LEVEL})
option(RDMARPC_LTO "Optimise at link time, with g++" ${PROJECT_IS_TOP_LEVEL})
set(RDMARPC_SANITIZE "" CACHE STRING "A list for -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wconversion>")
# With this optimisation, g++ 12.2 has turned a virtual call through a second base class into a call
# of memcpy.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-devirtualize-speculatively>)
if(RDMARPC_SANITIZE)
  add_compile_options(-fsanitize=${RDMARPC_SANITIZE} -fno-sanitize-recover=all -g1
                      -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${RDMARPC_SANITIZE})
endif()

# A call passes through many small functions, which this inlines across files. Objects hold both
# forms, so that tests, which gain nothing, link quickly.
function(rdmarpc_optimise)
  cmake_parse_arguments(PARSE_ARGV 0 "" "" "" "CODE;PROGRAMS")
  if(lto)
    set_property(TARGET ${_CODE} APPEND PROPERTY COMPILE_OPTIONS -O3 -flto -ffat-lto-objects
      -fno-semantic-interposition --param=max-inline-insns-auto=120 --param=inline-unit-growth=200)
    set_property(TARGET ${_PROGRAMS} APPEND PROPERTY LINK_OPTIONS -flto=auto)
  endif()
endfunction()
if(RDMARPC_LTO AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_BUILD_TYPE STREQUAL Release)
  set(lto ON)
  add_compile_options(-fno-plt)
  add_link_options(-fno-lto)
endif()

find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(rdmarpc_isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(rdmarpc_rdmacore REQUIRED IMPORTED_TARGET libibverbs librdmacm)
pkg_check_modules(rdmarpc_tirpc REQUIRED IMPORTED_TARGET GLOBAL libtirpc)

# Parsing these is most of the work of compiling any one file.
set(common_headers <chrono> <condition_variable> <deque> <functional> <future> <list> <map> <random>
  <variant> <boost/circular_buffer.hpp> <boost/container/small_vector.hpp>
  <boost/endian/conversion.hpp> <boost/intrusive/list.hpp> <boost/intrusive/set.hpp>
  <fmt/format.h>)

foreach(layer proto transport rpc/channel rpc)
  list(APPEND public_includes ${PROJECT_SOURCE_DIR}/${layer}/include)
endforeach()
set(exports ${PROJECT_SOURCE_DIR}/packaging/cmake/exports.map)
include(packaging/cmake/rdmarpc-service.cmake)

add_subdirectory(proto)
# Every other target waits for the lowest, and so for this check.
add_custom_target(rdmarpc_layers COMMAND ${CMAKE_COMMAND} -P ${PROJECT_SOURCE_DIR}/layers.cmake
  COMMENT "Checking the layers" VERBATIM)
add_dependencies(rdmarpc_proto rdmarpc_layers)
add_subdirectory(transport)
add_subdirectory(rpc)
if(RDMARPC_INSTALL)
  add_subdirectory(nfs)
  include(packaging/cmake/install-libraries.cmake)
else()
  add_subdirectory(nfs EXCLUDE_FROM_ALL)
endif()
rdmarpc_optimise(CODE rdmarpc_proto rdmarpc_transport rdmarpc_channel rdmarpc_rpc PROGRAMS rdmarpc)
if(RDMARPC_PROGRAMS OR RDMARPC_TESTS)
  find_package(CLI11 REQUIRED)
  find_package(nlohmann_json REQUIRED)
  find_package(prometheus-cpp REQUIRED)
  find_package(spdlog REQUIRED)
  pkg_check_modules(rdmarpc_systemd REQUIRED IMPORTED_TARGET libsystemd)
  pkg_check_modules(rdmarpc_toml REQUIRED IMPORTED_TARGET tomlplusplus)
  # The headers that the linter needs before anything is compiled.
  add_custom_target(rdmarpc_generated)
  rdmarpc_add_service(rdmarpc_test_service daemon/test_program/test_program.x LIBRARY rdmarpc_rpc
    BULK test_echo_message.data test_read_result.data test_write_args.data)
  add_dependencies(rdmarpc_generated rdmarpc_test_service rdmarpc_nfs3 rdmarpc_mount3 rdmarpc_nfs4)
  add_library(rdmarpc_test_program STATIC daemon/test_program/test_file.cpp)
  target_link_libraries(rdmarpc_test_program PUBLIC rdmarpc_test_service)

  add_subdirectory(check)
  add_subdirectory(config)
  add_subdirectory(daemon)
  add_subdirectory(cli)
  rdmarpc_optimise(CODE rdmarpc_load rdmarpc_services PROGRAMS rdmarpcd rdmarpc_cli)
  # Everything that "cmake --install" needs, and no tests.
  add_custom_target(rdmarpc_product)
  add_dependencies(rdmarpc_product rdmarpc ${nfs_libraries} rdmarpcd rdmarpc_cli)
  if(RDMARPC_INSTALL)
    include(packaging/cmake/install-programs.cmake)
  endif()
endif()
if(RDMARPC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
