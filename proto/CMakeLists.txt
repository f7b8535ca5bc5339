add_library(rdmarpc_proto STATIC
  call_plan.cpp ddp.cpp ensure.cpp mpa.cpp private_data.cpp read_plan.cpp rpc_message.cpp
  transport_header.cpp url.cpp write_back.cpp)
target_include_directories(rdmarpc_proto PUBLIC include ${PROJECT_SOURCE_DIR})
target_link_libraries(rdmarpc_proto PUBLIC Boost::headers fmt::fmt PRIVATE PkgConfig::isal)

set(header ${CMAKE_CURRENT_BINARY_DIR}/generated/test_program.h)
add_custom_command(OUTPUT ${header} DEPENDS test_program.x
  COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_CURRENT_BINARY_DIR}/generated
  COMMAND ${RDMARPC_RPCGEN} -h test_program.x > ${header}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(rdmarpc_test_program_header DEPENDS ${header})
add_dependencies(rdmarpc_generated rdmarpc_test_program_header)

add_library(rdmarpc_test_program STATIC EXCLUDE_FROM_ALL test_file.cpp)
add_dependencies(rdmarpc_test_program rdmarpc_test_program_header)
target_include_directories(rdmarpc_test_program SYSTEM PUBLIC
  ${CMAKE_CURRENT_BINARY_DIR}/generated ${tirpc_INCLUDE_DIRS})
target_link_libraries(rdmarpc_test_program PUBLIC rdmarpc_proto)
