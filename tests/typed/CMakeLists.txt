rdmarpc_add_service(dialect_service dialect.x LIBRARY rdmarpc_rpc BULK block link_text
  MAX_REPLY COMPOUND=16KiB default=4096)
add_dependencies(rdmarpc_generated dialect_service)

set(stock ${CMAKE_CURRENT_BINARY_DIR}/dialect_xdr.c)
add_custom_command(OUTPUT ${stock} DEPENDS dialect.x WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND ${RDMARPC_RPCGEN} -N -c dialect.x > ${stock})
add_library(dialect_stock STATIC ${stock})
set_target_properties(dialect_stock PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(dialect_stock PRIVATE -w)
# rpcgen's routines call these by names that libtirpc lacks.
target_compile_definitions(dialect_stock PRIVATE xdr_authsys_parms=xdr_authunix_parms xdr_rpcprog_t=xdr_u_int32_t)
target_link_libraries(dialect_stock PUBLIC dialect_service)

target_sources(rdmarpc_tests PRIVATE dialect_test.cpp task_test.cpp)
# Its names are short, and would clash with those of other tests.
set_source_files_properties(dialect_test.cpp TARGET_DIRECTORY rdmarpc_tests PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(rdmarpc_tests PRIVATE dialect_stock)
