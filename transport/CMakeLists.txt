add_library(rdmarpc_transport STATIC
  memory/buffer_pool.cpp loop/loop.cpp memory/memory_map.cpp loop/out_of_memory.cpp loop/process.cpp stream/send_batch.cpp
  socket_address.cpp schemes.cpp url.cpp loop/spinner.cpp stream/stream.cpp
  iwarp/fpdu_reader.cpp iwarp/fpdu_writer.cpp iwarp/handshake.cpp iwarp/key_table.cpp
  iwarp/provider.cpp iwarp/receiver.cpp iwarp/sender.cpp
  memory/lasting_keys.cpp memory/pages.cpp memory/slab_store.cpp memory/pinned_memory.cpp
  verbs/adapter.cpp verbs/causes.cpp verbs/cm_events.cpp verbs/device.cpp verbs/devices.cpp
  verbs/domain.cpp verbs/handles.cpp verbs/keys.cpp verbs/local_memory.cpp verbs/provider.cpp
  verbs/queue_pair.cpp verbs/queue_sizes.cpp verbs/read_depths.cpp verbs/registrations.cpp verbs/work_queues.cpp)
target_include_directories(rdmarpc_transport PUBLIC include)
target_link_libraries(rdmarpc_transport PUBLIC rdmarpc_proto Threads::Threads
                      PRIVATE PkgConfig::rdmarpc_rdmacore)
target_precompile_headers(rdmarpc_transport PRIVATE ${common_headers})
