add_library(rdmarpc_load STATIC latencies.cpp load.cpp)
target_link_libraries(rdmarpc_load PUBLIC rdmarpc_rpc rdmarpc_test_program)

pkg_check_modules(rdmarpc_acl REQUIRED IMPORTED_TARGET libacl)
add_executable(rdmarpc_cli
  acl.cpp admin_client.cpp bench.cpp command.cpp cp.cpp doctor.cpp download.cpp echo.cpp files.cpp
  ls.cpp main.cpp output_file.cpp ping.cpp progress_bar.cpp reload.cpp remote.cpp remote_file.cpp
  replacement.cpp status.cpp upload.cpp)
set_target_properties(rdmarpc_cli PROPERTIES OUTPUT_NAME rdmarpc)
target_compile_definitions(rdmarpc_cli PRIVATE RDMARPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmarpc_cli PRIVATE
  rdmarpc_config rdmarpc_load rdmarpc_nfs_client CLI11::CLI11 nlohmann_json::nlohmann_json
  PkgConfig::rdmarpc_acl)
