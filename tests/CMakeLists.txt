find_package(Catch2 REQUIRED)
pkg_check_modules(pcap REQUIRED IMPORTED_TARGET libpcap)
list(APPEND CMAKE_MODULE_PATH ${Catch2_DIR})
include(Catch)

# Tests mix integer types freely, and gain nothing from being optimised.
add_compile_options(-Wno-conversion -O0)
if(RDMARPC_SANITIZE STREQUAL "address,undefined") # The product keeps both. This halves the compile time here.
  add_compile_options(-fno-sanitize=undefined)
endif()

if(Catch2_VERSION VERSION_LESS 3)
  add_library(rdmarpc_catch STATIC support/main.cpp)
  target_link_libraries(rdmarpc_catch PUBLIC Catch2::Catch2)
else()
  add_library(rdmarpc_catch ALIAS Catch2::Catch2WithMain)
endif()

# CMake splits a name at a semicolon, and Catch2 2 succeeds when a name matches no test.
function(add_catch_tests target)
  catch_discover_tests(${target} PROPERTIES TIMEOUT 300 FAIL_REGULAR_EXPRESSION "No.test.cases.matched")
endfunction()

# TSan gets the tests that have threads, and nothing else is built for it.
if(RDMARPC_SANITIZE STREQUAL thread)
  add_executable(rdmarpc_tests support/data.cpp nfs/nfs_rig.cpp nfs/v4/client.cpp nfs/v4/locks_test.cpp
    nfs/v4/sessions_test.cpp threads/nfs_threads_test.cpp threads/state_threads_test.cpp
    threads/async_threads_test.cpp threads/loops_test.cpp threads/shares_test.cpp threads/threads_test.cpp)
  target_link_libraries(rdmarpc_tests PRIVATE rdmarpc_catch rdmarpc_nfs_client rdmarpc_nfs_exports rdmarpc_nfs_protocol)
  target_link_options(rdmarpc_tests PRIVATE LINKER:--wrap=fsync)
  add_catch_tests(rdmarpc_tests)
  return()
endif()

add_library(rdmarpc_sim STATIC sim/adapter.cpp sim/network.cpp)
target_link_libraries(rdmarpc_sim PUBLIC rdmarpc_transport)
add_executable(simulate sim/ledger.cpp sim/scenario.cpp sim/simulate.cpp)
target_link_libraries(simulate PRIVATE rdmarpc_rpc rdmarpc_sim)
if(CMAKE_BUILD_TYPE STREQUAL Release)
  set_property(TARGET rdmarpc_sim simulate APPEND PROPERTY COMPILE_OPTIONS -O2)
  add_test(NAME simulation COMMAND simulate 1 3000)
else()
  add_test(NAME simulation COMMAND simulate 1 100)
endif()

add_library(rdmarpc_capture STATIC interop/capture.cpp)
target_link_libraries(rdmarpc_capture PUBLIC rdmarpc_proto PRIVATE PkgConfig::pcap)

find_path(RDMARPC_RPCSVC spray.x PATH_SUFFIXES rpcsvc REQUIRED)
rdmarpc_add_service(spray_service ${RDMARPC_RPCSVC}/spray.x LIBRARY rdmarpc_rpc BULK sprayarr)
rdmarpc_add_service(mount_service ${RDMARPC_RPCSVC}/mount.x LIBRARY rdmarpc_rpc
  MAX_REPLY MOUNTPROC_DUMP=262144 MOUNTPROC_EXPORT=65536 MOUNTPROC_EXPORTALL=65536)
rdmarpc_add_service(kinds_service typed/kinds.x LIBRARY rdmarpc_rpc
  BULK kind_pair.first kind_pair.second MAX_REPLY KIND_ALL=4096 KIND_LIST=1048576 DELETE=64)
rdmarpc_add_service(block_service ../docs/examples/block.x LIBRARY rdmarpc_rpc
  BULK block_write_args.data block_read_result.data)
set(services spray_service mount_service kinds_service block_service rdmarpc_test_service)
add_dependencies(rdmarpc_generated ${services})

add_library(rdmarpc_fuzz_targets STATIC fuzz/codecs.cpp fuzz/compound.cpp fuzz/nfs_calls.cpp
  fuzz/scratch_export.cpp fuzz/settings.cpp fuzz/streams.cpp)
target_link_libraries(rdmarpc_fuzz_targets PUBLIC kinds_service rdmarpc_nfs_exports rdmarpc_nfs_protocol rdmarpc_services
                      PRIVATE rdmarpc_config rdmarpc_nfs_client PkgConfig::rdmarpc_sodium)
if(RDMARPC_SANITIZE MATCHES fuzzer)
  target_compile_options(rdmarpc_fuzz_targets PRIVATE -O1)
  add_executable(fuzz fuzz/main.cpp)
  target_link_libraries(fuzz PRIVATE rdmarpc_fuzz_targets -fsanitize=fuzzer)
  return()
endif()

# What stock rpcgen makes of the same files: XDR routines, client stubs and dispatch functions.
set(rpcgen_flags_xdr -c)
set(rpcgen_flags_clnt -l)
set(rpcgen_flags_svc -m)
foreach(file ${RDMARPC_RPCSVC}/spray.x ${RDMARPC_RPCSVC}/mount.x
             ${PROJECT_SOURCE_DIR}/daemon/test_program/test_program.x ${CMAKE_CURRENT_SOURCE_DIR}/typed/kinds.x)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file STEM stem)
  foreach(part xdr clnt svc)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${stem}_${part}.c)
    add_custom_command(OUTPUT ${output} DEPENDS ${file} WORKING_DIRECTORY ${folder}
      COMMAND ${RDMARPC_RPCGEN} ${rpcgen_flags_${part}} ${stem}.x > ${output})
    list(APPEND stock_sources ${output})
  endforeach()
endforeach()
add_library(rdmarpc_stock STATIC ${stock_sources})
set_target_properties(rdmarpc_stock PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(rdmarpc_stock PUBLIC ${services})

add_executable(rdmarpc_tests
  support/data.cpp support/endpoint.cpp support/wire.cpp support/world.cpp
  unit/header_test.cpp unit/loop_test.cpp unit/mpa_test.cpp unit/thread_count_test.cpp
  unit/latencies_test.cpp unit/url_test.cpp
  provider/contract_test.cpp provider/iwarp_test.cpp provider/siw_ports_test.cpp
  engine/bytes_test.cpp engine/c_api_test.cpp engine/client_test.cpp engine/flow_test.cpp
  engine/causes_test.cpp engine/connection_test.cpp engine/diversion_test.cpp
  engine/fork_test.cpp engine/held_calls_test.cpp engine/memory_test.cpp
  engine/limits_test.cpp engine/liveness_test.cpp engine/reply_cache_test.cpp
  engine/paths_test.cpp engine/requester_test.cpp engine/responder_test.cpp engine/reverse_test.cpp engine/server_test.cpp
  engine/throttle_test.cpp fuzz/compound_seeds.cpp fuzz/corpus_test.cpp fuzz/service_seeds.cpp
  threads/nfs_threads_test.cpp
  threads/loops_test.cpp threads/shares_test.cpp threads/threads_test.cpp typed/kinds_test.cpp typed/system_test.cpp
  interop/capture_test.cpp interop/nfsd_test.cpp interop/tirpc_test.cpp
  nfs/acl_test.cpp nfs/export_rules_test.cpp nfs/file_system_test.cpp nfs/flush_test.cpp nfs/tolerance_test.cpp
  nfs/handles_test.cpp nfs/nfs_client_test.cpp nfs/nfs_rig.cpp nfs/odd_server.cpp
  nfs/procedures_test.cpp nfs/refusals_test.cpp
  nfs/async_test.cpp nfs/async_faults_test.cpp nfs/c_api_test.cpp threads/async_threads_test.cpp
  nfs/v4/client.cpp nfs/v4/files_test.cpp nfs/v4/locks_test.cpp nfs/v4/sessions_test.cpp
  threads/state_threads_test.cpp)
target_precompile_headers(rdmarpc_tests PRIVATE ${common_headers} support/catch.h)
target_compile_definitions(rdmarpc_tests PRIVATE
  RDMARPC_CAPTURES="${CMAKE_CURRENT_SOURCE_DIR}/captures"
  RDMARPC_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus")
target_link_libraries(rdmarpc_tests PRIVATE rdmarpc_bridges rdmarpc_capture rdmarpc_catch
  rdmarpc_fuzz_targets rdmarpc_load rdmarpc_nfs_c_api rdmarpc_sim rdmarpc_sizing rdmarpc_stock)
target_link_options(rdmarpc_tests PRIVATE 
  LINKER:--wrap=fsync,--wrap=rdma_get_cm_event,--wrap=rdma_ack_cm_event)
add_subdirectory(typed)
add_catch_tests(rdmarpc_tests)

function(add_tool name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

function(add_script_test name)
  add_test(NAME ${name} COMMAND ${ARGN} $<TARGET_FILE_DIR:rdmarpcd>)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

add_subdirectory(tuning)
add_tool(lying_server programs/lying_server.cpp rdmarpc_test_program)
add_tool(out_of_memory programs/out_of_memory.cpp rdmarpc_test_program -Wl,--wrap=epoll_ctl)
add_test(NAME programs/out_of_memory COMMAND out_of_memory)
add_tool(bridge_client bridge/client.c rdmarpc_bridges rdmarpc_stock)
add_tool(bridge_server bridge/server.c rdmarpc_bridges rdmarpc_stock)
set(scripts bridge commands config copy_options copy_safety cuts file_commands import_exports nfs_commands
  nfs_exports nfs_host nfs_ordinary_user odd_text reload)

if(NOT RDMARPC_SANITIZE) # These count or cap memory and system calls, or need no second run.
  add_tool(capture_fields interop/capture_fields.cpp rdmarpc_capture)
  add_tool(long_call programs/long_call.cpp rdmarpc_test_program)
  add_tool(allocations programs/allocations.cpp rdmarpc_nfs_client rdmarpc_nfs_serving rdmarpc_services
    -Wl,--wrap=pthread_mutex_lock)
  add_executable(nfs_interposed support/data.cpp nfs/interposed_test.cpp nfs/nfs_rig.cpp)
  target_link_libraries(nfs_interposed PRIVATE rdmarpc_catch rdmarpc_nfs_client rdmarpc_nfs_exports rdmarpc_nfs_protocol)
  target_link_options(nfs_interposed PRIVATE
    LINKER:--wrap=fsync,--wrap=pread,--wrap=send,--wrap=sendmsg,--wrap=_Znwm)
  add_catch_tests(nfs_interposed)
  add_subdirectory(bench)
  add_test(NAME programs/allocations COMMAND allocations)
  add_script_test(programs/check_faults ${CMAKE_CURRENT_SOURCE_DIR}/check/faults.sh)
  list(APPEND scripts failover file_systems flush generator install installed_files large_file layers limits manual
    other_servers status suspended system_calls tshark vanishing)
  foreach(device rxe siw)
    add_script_test(kernel/${device} ${CMAKE_CURRENT_SOURCE_DIR}/kernel/run ${device}.sh)
    set_tests_properties(kernel/${device} PROPERTIES LABELS kernel COST 20)
  endforeach()

  # The install test builds these as a user would. Here they are for the linter, and for any_server.sh.
  add_subdirectory(../docs/examples examples EXCLUDE_FROM_ALL)
  add_dependencies(rdmarpc_generated greeter_rpc block_rpc store_rpc)
  add_custom_target(loaders ALL DEPENDS loader c_loader)
endif()
foreach(script ${scripts})
  add_script_test(programs/${script} ${CMAKE_CURRENT_SOURCE_DIR}/programs/${script}.sh)
endforeach()
add_script_test(programs/check ${CMAKE_CURRENT_SOURCE_DIR}/check/check.sh)
# These have exports and no tcp:// listener, so each takes MOUNT's usual port.
set_tests_properties(programs/check programs/file_commands PROPERTIES RESOURCE_LOCK mount_port)
# The longest tests start first, so that no core is idle at the end.
set_tests_properties(programs/nfs_ordinary_user simulation PROPERTIES COST 50)
if(NOT RDMARPC_SANITIZE)
  set_tests_properties(programs/install PROPERTIES COST 100)
  set_tests_properties(programs/check_faults PROPERTIES RESOURCE_LOCK mount_port)
endif()
add_subdirectory(profiles)
