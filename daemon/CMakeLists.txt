add_library(rdmarpc_services STATIC test_program/delayed_replies.cpp test_program/test_service.cpp)
target_link_libraries(rdmarpc_services PUBLIC rdmarpc_rpc rdmarpc_test_program)

set(nfsd_sources fs/posix/attributes fs/posix/creating fs/posix/data fs/posix/describing fs/posix/identity
  fs/posix/listing fs/posix/name_index fs/posix/naming fs/posix/node fs/posix/open_files
  fs/posix/posix_file_system fs/posix/tree server/exports/exports server/exports/handle
  server/exports/handle_key server/mount/mount_service server/v3/program)
list(TRANSFORM nfsd_sources REPLACE ".+" "../nfs/\\0.cpp")
add_library(rdmarpc_nfsd STATIC ${nfsd_sources})
target_link_libraries(rdmarpc_nfsd PUBLIC rdmarpc_config_values rdmarpc_rpc rdmarpc_nfs_protocol
                      PRIVATE PkgConfig::rdmarpc_sodium)
target_precompile_headers(rdmarpc_nfsd REUSE_FROM rdmarpc_transport)

add_executable(rdmarpcd admin/admin_socket.cpp daemon.cpp listeners.cpp log.cpp main.cpp
  memory_limits.cpp admin/metrics.cpp
  admin/procedure_names.cpp rpcbind.cpp admin/status.cpp supervision.cpp)
target_compile_definitions(rdmarpcd PRIVATE RDMARPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmarpcd PRIVATE rdmarpc_config rdmarpc_nfsd rdmarpc_services
  nlohmann_json::nlohmann_json PkgConfig::rdmarpc_systemd prometheus-cpp::pull spdlog::spdlog)
