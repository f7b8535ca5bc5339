add_library(rdmarpc_proto STATIC
  call_plan.cpp checksum.cpp ddp.cpp ensure.cpp mpa.cpp private_data.cpp read_plan.cpp
  rpc_message.cpp text.cpp transport_header.cpp url.cpp write_back.cpp)
target_include_directories(rdmarpc_proto PUBLIC include ${PROJECT_SOURCE_DIR})
target_link_libraries(rdmarpc_proto PUBLIC Boost::headers fmt::fmt PRIVATE PkgConfig::rdmarpc_isal)
