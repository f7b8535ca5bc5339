add_library(rdmarpc_config STATIC config.cpp file.cpp flags.cpp network.cpp paths.cpp section.cpp)
target_compile_definitions(rdmarpc_config PRIVATE RDMARPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmarpc_config PUBLIC rdmarpc_proto PRIVATE CLI11::CLI11 PkgConfig::rdmarpc_toml)
