add_library(rdmarpc_services STATIC services/delayed_replies.cpp services/test_service.cpp)
target_link_libraries(rdmarpc_services PUBLIC rdmarpc_rpc rdmarpc_test_program)

add_executable(rdmarpcd main.cpp)
target_link_libraries(rdmarpcd PRIVATE rdmarpc_config rdmarpc_services spdlog::spdlog)
