# The values and their checks stand apart from the parsers, which are slow to compile.
add_library(rdmarpc_config_values STATIC changes.cpp config.cpp cpus.cpp paths.cpp)
target_link_libraries(rdmarpc_config_values PUBLIC rdmarpc_nfs_rules rdmarpc_transport PRIVATE Threads::Threads)

add_library(rdmarpc_config STATIC exports_file.cpp file.cpp flags.cpp import.cpp section.cpp text_file.cpp)
target_compile_definitions(rdmarpc_config PRIVATE RDMARPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmarpc_config PUBLIC rdmarpc_config_values
                      PRIVATE CLI11::CLI11 PkgConfig::rdmarpc_toml)
