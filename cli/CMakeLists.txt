add_library(rdmarpc_load STATIC latencies.cpp load.cpp)
target_link_libraries(rdmarpc_load PUBLIC rdmarpc_rpc rdmarpc_test_program)

add_executable(rdmarpc_cli
  bench.cpp command.cpp echo.cpp files.cpp main.cpp ping.cpp progress_bar.cpp)
set_target_properties(rdmarpc_cli PROPERTIES OUTPUT_NAME rdmarpc)
target_compile_definitions(rdmarpc_cli PRIVATE RDMARPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmarpc_cli PRIVATE rdmarpc_load CLI11::CLI11 nlohmann_json::nlohmann_json)
