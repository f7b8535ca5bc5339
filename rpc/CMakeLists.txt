add_subdirectory(channel)
include(cmake/rdmarpc-service.cmake)

# Our own programs and tests link this, and everyone else the shared library.
add_library(rdmarpc_rpc STATIC
  call.cpp call_outcome.cpp client.cpp client_connection.cpp client_core.cpp dispatcher.cpp limited_log.cpp
  listeners.cpp reply_cache.cpp request.cpp result_memory.cpp runtime.cpp server.cpp server_core.cpp
  server_loop.cpp workers.cpp)
target_include_directories(rdmarpc_rpc PUBLIC include)
target_link_libraries(rdmarpc_rpc PUBLIC rdmarpc_channel PkgConfig::rdmarpc_tirpc)
target_precompile_headers(rdmarpc_rpc REUSE_FROM rdmarpc_transport)

add_library(rdmarpc_bridges STATIC
  c_api/client.cpp c_api/common.cpp c_api/server.cpp
  tirpc/client.cpp tirpc/server.cpp tirpc/xdr_stream.cpp)
target_link_libraries(rdmarpc_bridges PUBLIC rdmarpc_rpc)
target_precompile_headers(rdmarpc_bridges REUSE_FROM rdmarpc_transport)

add_library(rdmarpc SHARED $<TARGET_OBJECTS:rdmarpc_rpc> $<TARGET_OBJECTS:rdmarpc_bridges>)
add_library(rdmarpc::rdmarpc ALIAS rdmarpc)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(rdmarpc PROPERTIES LINKER_LANGUAGE CXX LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(rdmarpc PRIVATE LINKER:--version-script=${exports})
target_link_libraries(rdmarpc PUBLIC PkgConfig::rdmarpc_tirpc PRIVATE rdmarpc_channel)
# A project that has only C may not be asked for a C++ standard.
target_compile_features(rdmarpc INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
foreach(layer proto transport rpc/channel rpc)
  list(APPEND public_includes ${PROJECT_SOURCE_DIR}/${layer}/include)
endforeach()
target_include_directories(rdmarpc INTERFACE "$<BUILD_INTERFACE:${public_includes}>")

if(RDMARPC_INSTALL)
  add_subdirectory(nfs)
else()
  add_subdirectory(nfs EXCLUDE_FROM_ALL)
endif()

if(RDMARPC_INSTALL)
  include(cmake/install.cmake)
endif()
