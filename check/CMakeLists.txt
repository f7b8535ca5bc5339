add_library(rdmarpc_check STATIC
  call.cpp files.cpp nfs3.cpp peer.cpp read_timing.cpp reply.cpp runner.cpp session.cpp
  checks/bad_chunks.cpp checks/bad_headers.cpp checks/connection.cpp checks/invalidation.cpp
  checks/long_messages.cpp checks/read_chunks.cpp checks/read_depth.cpp checks/reply_chunks.cpp
  checks/write_chunks.cpp)
target_link_libraries(rdmarpc_check PUBLIC rdmarpc_proto PRIVATE rdmarpc_transport)
# Each file would otherwise compile the loop's and the provider's headers again.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(rdmarpc_check PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
