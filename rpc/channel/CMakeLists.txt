add_library(rdmarpc_channel STATIC
  admission.cpp call_statistics.cpp memory_budget.cpp outbound_message.cpp peer_watch.cpp
  server_channel.cpp settings.cpp
  rdma/chunk_offer.cpp rdma/connection.cpp rdma/reply_chain.cpp rdma/requester.cpp rdma/responder.cpp
  rdma/reverse_sends.cpp reverse/requester.cpp reverse/responder.cpp
  tcp/record_reader.cpp tcp/record_stream.cpp tcp/requester.cpp tcp/responder.cpp tcp/reverse_records.cpp)
target_include_directories(rdmarpc_channel PUBLIC include)
target_link_libraries(rdmarpc_channel PUBLIC rdmarpc_transport)
target_precompile_headers(rdmarpc_channel REUSE_FROM rdmarpc_transport)
