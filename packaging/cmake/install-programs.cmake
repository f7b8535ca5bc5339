# What is installed beside the libraries: the programs, their unit and configuration, and the manual.
include(GNUInstallDirs)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(systemd ${PROJECT_SOURCE_DIR}/systemd)
set(example_config ${PROJECT_SOURCE_DIR}/config/rdmarpcd.toml)

install(TARGETS rdmarpcd rdmarpc_cli)
foreach(program rdmarpc rdmarpcd)
  install(FILES ${packaging}/completion.bash RENAME ${program}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()

# systemd looks in lib, even where libraries are in lib64.
install(FILES ${systemd}/rdmarpcd.sysusers RENAME rdmarpcd.conf DESTINATION lib/sysusers.d)
configure_file(${packaging}/cmake/install-service.cmake.in install-service.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/install-service.cmake)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
install(FILES ${example_config} ${systemd}/export.conf DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

find_program(RDMARPC_LOWDOWN lowdown)
if(NOT RDMARPC_LOWDOWN)
  message(WARNING "lowdown was not found, so the man pages will be installed only as Markdown")
  return()
endif()

function(rdmarpc_add_man_page name section)
  set(source ${PROJECT_SOURCE_DIR}/docs/man/${name}.md)
  set(page ${PROJECT_BINARY_DIR}/${name}.${section})
  add_custom_command(OUTPUT ${page} DEPENDS ${source} ${packaging}/man-page
    COMMAND ${packaging}/man-page ${RDMARPC_LOWDOWN} ${source} ${page} VERBATIM)
  add_custom_target(${name}_man_page ALL DEPENDS ${page})
  add_dependencies(rdmarpc_product ${name}_man_page)
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()
rdmarpc_add_man_page(rdmarpc 1)
rdmarpc_add_man_page(rdmarpcd 8)
