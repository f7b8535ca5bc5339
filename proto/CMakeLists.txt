add_library(rdmarpc_proto STATIC
  rpcrdma/call_plan.cpp checksum.cpp iwarp/ddp.cpp ensure.cpp iwarp/mpa.cpp rpcrdma/private_data.cpp rpcrdma/read_plan.cpp
  rpc_message.cpp text.cpp rpcrdma/transport_header.cpp rpcrdma/write_back.cpp)
target_include_directories(rdmarpc_proto PUBLIC include ${PROJECT_SOURCE_DIR})
target_link_libraries(rdmarpc_proto PUBLIC Boost::headers fmt::fmt PRIVATE PkgConfig::rdmarpc_isal)
