add_library(rdmarpc_services STATIC services/delayed_replies.cpp services/test_service.cpp)
target_link_libraries(rdmarpc_services PUBLIC rdmarpc_rpc rdmarpc_test_program)

set(nfsd_sources attributes call create_procedures data_procedures exports file_procedures handle
  identity list_procedures mount_service name_index name_procedures node open_files service state tree)
list(TRANSFORM nfsd_sources REPLACE ".+" "services/nfs/\\0.cpp")
add_library(rdmarpc_nfsd STATIC ${nfsd_sources})
target_link_libraries(rdmarpc_nfsd PUBLIC rdmarpc_config_values rdmarpc_rpc rdmarpc_nfs_protocol
                      PRIVATE PkgConfig::rdmarpc_sodium)
target_precompile_headers(rdmarpc_nfsd REUSE_FROM rdmarpc_transport)

add_executable(rdmarpcd admin_socket.cpp daemon.cpp listeners.cpp log.cpp main.cpp
  memory_limits.cpp metrics.cpp
  procedure_names.cpp rpcbind.cpp status.cpp supervision.cpp)
target_compile_definitions(rdmarpcd PRIVATE RDMARPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmarpcd PRIVATE rdmarpc_config rdmarpc_nfsd rdmarpc_services
  nlohmann_json::nlohmann_json PkgConfig::rdmarpc_systemd prometheus-cpp::pull spdlog::spdlog)
