include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/rdmarpc)

install(TARGETS rdmarpc ${nfs_libraries} EXPORT rdmarpc INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(folder ${public_includes} nfs/include)
  install(DIRECTORY ${folder}/rdmarpc TYPE INCLUDE)
endforeach()

install(EXPORT rdmarpc NAMESPACE rdmarpc:: FILE rdmarpc-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(rdmarpc-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/rdmarpc-config.cmake ${CMAKE_CURRENT_LIST_DIR}/rdmarpc-service.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/rdmarpc-config-version.cmake
        DESTINATION ${package_dir})
install(DIRECTORY rpc/generator DESTINATION ${package_dir} FILES_MATCHING PATTERN *.py
        PATTERN __pycache__ EXCLUDE)

# Relative, so that an installed tree can be moved.
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
foreach(library rdmarpc ${nfs_libraries})
  string(REPLACE _ - name ${library})
  configure_file(${CMAKE_CURRENT_LIST_DIR}/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
