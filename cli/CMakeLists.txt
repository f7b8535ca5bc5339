add_library(rdmarpc_load STATIC latencies.cpp load.cpp)
target_link_libraries(rdmarpc_load PUBLIC rdmarpc_rpc rdmarpc_test_program)

add_executable(rdmarpc_cli
  admin_client.cpp bench.cpp call.cpp check.cpp command.cpp cp.cpp doctor.cpp echo.cpp file_load.cpp
  flags.cpp inquiries.cpp ls.cpp main.cpp names.cpp ping.cpp reload.cpp status.cpp top.cpp
  check/report.cpp check/this_host.cpp
  files/acl.cpp files/copy.cpp files/crew.cpp files/description.cpp files/download.cpp files/files.cpp
  files/kept_attributes.cpp files/output_file.cpp files/postponed_signals.cpp files/progress_bar.cpp
  files/remote.cpp files/remote_file.cpp files/replacement.cpp files/setbacks.cpp
  files/temporary_name.cpp files/upload.cpp files/work_directory.cpp)
set_target_properties(rdmarpc_cli PROPERTIES OUTPUT_NAME rdmarpc)
target_compile_definitions(rdmarpc_cli PRIVATE RDMARPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmarpc_cli PRIVATE
  rdmarpc_check rdmarpc_config rdmarpc_load rdmarpc_nfs_client CLI11::CLI11 nlohmann_json::nlohmann_json
  rdmarpc_local_acl)
