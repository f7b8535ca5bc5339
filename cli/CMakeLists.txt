add_library(rdmarpc_load STATIC latencies.cpp load.cpp)
target_link_libraries(rdmarpc_load PUBLIC rdmarpc_rpc rdmarpc_test_program)

add_executable(rdmarpc_cli
  files/acl.cpp admin_client.cpp bench.cpp check.cpp command.cpp cp.cpp doctor.cpp files/download.cpp echo.cpp files/files.cpp
  ls.cpp main.cpp files/output_file.cpp ping.cpp files/progress_bar.cpp reload.cpp files/remote.cpp files/remote_file.cpp
  files/replacement.cpp files/postponed_signals.cpp status.cpp files/upload.cpp
  call.cpp flags.cpp inquiries.cpp names.cpp files/description.cpp files/setbacks.cpp
  check/report.cpp check/this_host.cpp check/work_directory.cpp)
set_target_properties(rdmarpc_cli PROPERTIES OUTPUT_NAME rdmarpc)
target_compile_definitions(rdmarpc_cli PRIVATE RDMARPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmarpc_cli PRIVATE
  rdmarpc_check rdmarpc_config rdmarpc_load rdmarpc_nfs_client CLI11::CLI11 nlohmann_json::nlohmann_json
  rdmarpc_local_acl)
