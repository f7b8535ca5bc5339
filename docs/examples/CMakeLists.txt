cmake_minimum_required(VERSION 3.25)
project(rdmarpc_examples C CXX)

if(NOT TARGET rdmarpc::rdmarpc)
  find_package(rdmarpc REQUIRED)
endif()

rdmarpc_add_service(greeter_rpc greeter.x)
foreach(program greeter_server greeter_client event_loop deferred_server forwarding_server)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE greeter_rpc)
endforeach()

rdmarpc_add_service(block_rpc block.x BULK block_write_args.data block_read_result.data)
add_executable(block_demo block_demo.cpp)
target_link_libraries(block_demo PRIVATE block_rpc)

rdmarpc_add_service(store_rpc store.x)
add_executable(store_demo store_demo.cpp)
target_link_libraries(store_demo PRIVATE store_rpc)

foreach(program c_api tirpc_client)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE rdmarpc::rdmarpc)
endforeach()

foreach(source nfs_hello.cpp loader.cpp c_loader.c)
  cmake_path(GET source STEM program)
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE rdmarpc::nfs)
endforeach()

if(TARGET rdmarpc::nfs_server) # It is built only where there is libsodium.
  add_executable(memory_nfs memory_nfs.cpp)
  target_link_libraries(memory_nfs PRIVATE rdmarpc::nfs_server)
endif()
