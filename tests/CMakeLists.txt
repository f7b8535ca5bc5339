find_package(Catch2 REQUIRED)
pkg_check_modules(pcap REQUIRED IMPORTED_TARGET libpcap)

# Tests mix integer types freely, and gain nothing from being optimised.
add_compile_options(-Wno-conversion -O0)

add_library(rdmarpc_sim STATIC sim/adapter.cpp sim/network.cpp)
target_link_libraries(rdmarpc_sim PUBLIC rdmarpc_transport)

add_library(rdmarpc_capture STATIC interop/capture.cpp)
target_link_libraries(rdmarpc_capture PUBLIC rdmarpc_proto PRIVATE PkgConfig::pcap)
add_executable(capture_fields interop/capture_fields.cpp)
target_link_libraries(capture_fields PRIVATE rdmarpc_capture)

set(stock_xdr ${CMAKE_CURRENT_BINARY_DIR}/test_program_xdr.c)
add_custom_command(OUTPUT ${stock_xdr} DEPENDS ${PROJECT_SOURCE_DIR}/proto/test_program.x
  COMMAND ${RDMARPC_RPCGEN} -c test_program.x > ${stock_xdr}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/proto)
add_library(rdmarpc_stock_xdr STATIC ${stock_xdr})
target_link_libraries(rdmarpc_stock_xdr PUBLIC rdmarpc_test_program PkgConfig::tirpc)

if(Catch2_VERSION VERSION_LESS 3)
  add_library(rdmarpc_catch STATIC support/main.cpp)
  target_link_libraries(rdmarpc_catch PUBLIC Catch2::Catch2)
else()
  add_library(rdmarpc_catch ALIAS Catch2::Catch2WithMain)
endif()

add_executable(rdmarpc_tests
  support/data.cpp support/endpoint.cpp support/wire.cpp support/world.cpp
  unit/header_test.cpp unit/loop_test.cpp unit/mpa_test.cpp unit/url_test.cpp
  provider/contract_test.cpp provider/iwarp_test.cpp
  engine/bytes_test.cpp engine/flow_test.cpp engine/requester_test.cpp engine/responder_test.cpp
  engine/server_test.cpp engine/throttle_test.cpp
  interop/capture_test.cpp interop/nfsd_test.cpp interop/tirpc_test.cpp)
target_precompile_headers(rdmarpc_tests PRIVATE ${common_headers} support/catch.h)
target_compile_definitions(rdmarpc_tests PRIVATE
  RDMARPC_CAPTURES="${CMAKE_CURRENT_SOURCE_DIR}/captures")
target_link_libraries(rdmarpc_tests PRIVATE
  rdmarpc_capture rdmarpc_catch rdmarpc_load rdmarpc_services rdmarpc_sim rdmarpc_stock_xdr)

list(APPEND CMAKE_MODULE_PATH ${Catch2_DIR})
include(Catch)
catch_discover_tests(rdmarpc_tests PROPERTIES TIMEOUT 300)

foreach(tool long_call lying_server)
  add_executable(${tool} programs/${tool}.cpp)
  target_link_libraries(${tool} PRIVATE rdmarpc_rpc rdmarpc_test_program)
endforeach()

function(add_script_test name)
  add_test(NAME ${name} COMMAND ${ARGN} $<TARGET_FILE_DIR:rdmarpcd>)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

set(scripts commands)
if(NOT RDMARPC_SANITIZE) # These count memory and system calls, or need no second run.
  list(APPEND scripts large_file system_calls tshark)
  foreach(device rxe siw)
    add_script_test(kernel/${device} ${CMAKE_CURRENT_SOURCE_DIR}/kernel/run ${device}.sh)
    set_tests_properties(kernel/${device} PROPERTIES LABELS kernel)
  endforeach()
endif()
foreach(script ${scripts})
  add_script_test(programs/${script} ${CMAKE_CURRENT_SOURCE_DIR}/programs/${script}.sh)
endforeach()
