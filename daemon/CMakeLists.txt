add_library(rdmarpc_services STATIC test_program/delayed_replies.cpp test_program/test_service.cpp)
target_link_libraries(rdmarpc_services PUBLIC rdmarpc_rpc rdmarpc_test_program)

# The tests use these two too.
add_library(rdmarpc_sizing STATIC cgroup.cpp thread_count.cpp)
target_link_libraries(rdmarpc_sizing PUBLIC rdmarpc_config_values)
add_library(rdmarpc_nfs_exports STATIC export_opener.cpp first_volumes.cpp nfs_exports.cpp)
target_link_libraries(rdmarpc_nfs_exports PUBLIC rdmarpc_config_values rdmarpc_nfs_serving
                      PRIVATE PkgConfig::rdmarpc_sodium)

add_executable(rdmarpcd
  daemon.cpp host_events.cpp listeners.cpp lock_refusal.cpp log.cpp main.cpp memory_limits.cpp
  placement.cpp rpcbind.cpp supervision.cpp
  admin/admin_socket.cpp admin/client_report.cpp admin/export_report.cpp admin/metrics.cpp
  admin/procedure_names.cpp admin/status.cpp)
target_compile_definitions(rdmarpcd PRIVATE RDMARPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmarpcd PRIVATE rdmarpc_config rdmarpc_nfs_exports rdmarpc_services rdmarpc_sizing
  nlohmann_json::nlohmann_json PkgConfig::rdmarpc_systemd prometheus-cpp::pull spdlog::spdlog)
