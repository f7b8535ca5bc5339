include(CMakeFindDependencyMacro)
find_dependency(PkgConfig)
pkg_check_modules(rdmarpc_tirpc REQUIRED IMPORTED_TARGET GLOBAL libtirpc)

include(${CMAKE_CURRENT_LIST_DIR}/rdmarpc-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/rdmarpc-service.cmake)
