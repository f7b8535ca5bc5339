add_subdirectory(channel)

# Our own programs and tests link this, and everyone else the shared library.
add_library(rdmarpc_rpc STATIC
  client/call.cpp client/call_outcome.cpp client/client.cpp client/client_connection.cpp
  client/client_core.cpp client/client_threads.cpp client/destination.cpp
  client/paths.cpp client/result_memory.cpp
  reverse/caller.cpp reverse/service.cpp runtime/runtime.cpp
  server/accepted_connection.cpp server/dispatcher.cpp server/limited_log.cpp server/listeners.cpp
  server/balancer.cpp server/reply_cache.cpp server/reply_store.cpp
  server/request.cpp server/server.cpp server/server_core.cpp
  server/server_loop.cpp server/workers.cpp)
target_include_directories(rdmarpc_rpc PUBLIC include)
target_link_libraries(rdmarpc_rpc PUBLIC rdmarpc_channel PkgConfig::rdmarpc_tirpc)
target_precompile_headers(rdmarpc_rpc REUSE_FROM rdmarpc_transport)

add_library(rdmarpc_bridges STATIC
  c_api/client.cpp c_api/common.cpp c_api/reverse.cpp c_api/server.cpp
  tirpc/client.cpp tirpc/server.cpp tirpc/xdr_stream.cpp)
target_link_libraries(rdmarpc_bridges PUBLIC rdmarpc_rpc)
target_precompile_headers(rdmarpc_bridges REUSE_FROM rdmarpc_transport)

add_library(rdmarpc SHARED $<TARGET_OBJECTS:rdmarpc_rpc> $<TARGET_OBJECTS:rdmarpc_bridges>)
add_library(rdmarpc::rdmarpc ALIAS rdmarpc)
set_target_properties(rdmarpc PROPERTIES LINKER_LANGUAGE CXX LINK_DEPENDS ${exports}
  VERSION ${soversion}.${PROJECT_VERSION} SOVERSION ${soversion})
target_link_options(rdmarpc PRIVATE LINKER:--version-script=${exports})
target_link_libraries(rdmarpc PUBLIC PkgConfig::rdmarpc_tirpc PRIVATE rdmarpc_channel)
# A project that has only C may not be asked for a C++ standard.
target_compile_features(rdmarpc INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
target_include_directories(rdmarpc INTERFACE "$<BUILD_INTERFACE:${public_includes}>")
