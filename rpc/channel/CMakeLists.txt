add_library(rdmarpc_channel STATIC
  admission.cpp chunk_offer.cpp memory_budget.cpp outbound_message.cpp rdma_link.cpp
  rdma_requester.cpp rdma_responder.cpp record_reader.cpp record_stream.cpp reply_chain.cpp
  server_channel.cpp settings.cpp tcp_requester.cpp tcp_responder.cpp)
target_include_directories(rdmarpc_channel PUBLIC include)
target_link_libraries(rdmarpc_channel PUBLIC rdmarpc_transport)
target_precompile_headers(rdmarpc_channel REUSE_FROM rdmarpc_transport)
