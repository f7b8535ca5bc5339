# rdmarpc_add_service(TARGET NAME.x [BULK TYPE.FIELD...] [MAX_REPLY PROCEDURE=BYTES... default=BYTES])
#
# Makes a library target whose header NAME.rdmarpc.h has a typed client and a server interface.
# LIBRARY names the target to link instead of rdmarpc::rdmarpc.
function(rdmarpc_add_service target source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "LIBRARY" "BULK;MAX_REPLY")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "rdmarpc_add_service: expected BULK or MAX_REPLY before ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_LIBRARY)
    set(arg_LIBRARY rdmarpc::rdmarpc)
  endif()
  find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
  find_program(RDMARPC_RPCGEN rpcgen REQUIRED)

  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  cmake_path(GET source STEM LAST_ONLY stem)
  set(generator ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/generator)
  if(NOT EXISTS ${generator}) # It is beside this file once installed, but not in the sources.
    cmake_path(SET generator NORMALIZE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../rpc/generator)
  endif()
  file(GLOB generator_files ${generator}/*.py)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.generated)
  set(headers ${folder}/${stem}.rdmarpc.h ${folder}/${stem}.h)
  add_custom_command(OUTPUT ${headers}
    COMMAND ${Python3_EXECUTABLE} -B ${generator} ${source} --output ${folder}
            --rpcgen ${RDMARPC_RPCGEN} --depfile ${folder}/${stem}.d
            --bulk ${arg_BULK} --max-reply ${arg_MAX_REPLY}
    DEPENDS ${source} ${generator_files}
    DEPFILE ${folder}/${stem}.d
    COMMENT "Generating the service ${target}"
    VERBATIM)

  add_library(${target} INTERFACE ${headers})
  target_include_directories(${target} SYSTEM INTERFACE ${folder})
  target_link_libraries(${target} INTERFACE ${arg_LIBRARY})
endfunction()
