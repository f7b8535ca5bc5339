add_subdirectory(channel)

add_library(rdmarpc_rpc STATIC
  call.cpp client.cpp client_connection.cpp client_core.cpp dispatcher.cpp request.cpp runtime.cpp
  server.cpp server_core.cpp)
target_include_directories(rdmarpc_rpc PUBLIC include)
target_link_libraries(rdmarpc_rpc PUBLIC rdmarpc_channel)
target_precompile_headers(rdmarpc_rpc REUSE_FROM rdmarpc_transport)
