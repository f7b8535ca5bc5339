add_library(rdmarpc_config STATIC flags.cpp)
target_compile_definitions(rdmarpc_config PRIVATE RDMARPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmarpc_config PUBLIC rdmarpc_proto PRIVATE CLI11::CLI11)
