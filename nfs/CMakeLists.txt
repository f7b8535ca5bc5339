# The protocol, which the daemon shares. Each user links the form of the library that it needs.
rdmarpc_add_service(rdmarpc_nfs3 protocol/nfs3.x LIBRARY PkgConfig::rdmarpc_tirpc
  BULK READ3resok.data READLINK3resok.data WRITE3args.data SYMLINK3args.data
  MAX_REPLY NFSPROC3_READDIR=65540 NFSPROC3_READDIRPLUS=65540)
rdmarpc_add_service(rdmarpc_mount3 protocol/mount3.x LIBRARY PkgConfig::rdmarpc_tirpc
  MAX_REPLY MOUNTPROC3_DUMP=262144 MOUNTPROC3_EXPORT=262144)
rdmarpc_add_service(rdmarpc_nfsacl3 protocol/nfsacl3.x LIBRARY PkgConfig::rdmarpc_tirpc)
add_library(rdmarpc_nfs_protocol INTERFACE)
target_link_libraries(rdmarpc_nfs_protocol INTERFACE rdmarpc_nfs3 rdmarpc_mount3 rdmarpc_nfsacl3)

# As with the main library, our own programs link the static form.
add_library(rdmarpc_nfs_client STATIC
  client/acl.cpp client/browsing.cpp client/changing.cpp client/connection.cpp client/listing.cpp client/location.cpp client/mountd.cpp client/mounting.cpp
  client/reading.cpp client/stubs.cpp client/writing.cpp)
target_include_directories(rdmarpc_nfs_client PUBLIC include)
target_link_libraries(rdmarpc_nfs_client PUBLIC rdmarpc_rpc PRIVATE rdmarpc_nfs_protocol)
# Each file would otherwise compile all the stubs again.
set_target_properties(rdmarpc_nfs_client PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Of the engine, this one sees only what the shared library exports, which shows that it needs nothing
# more. It has its own copy of what it uses from proto/.
add_library(rdmarpc_nfs SHARED $<TARGET_OBJECTS:rdmarpc_nfs_client>)
add_library(rdmarpc::nfs ALIAS rdmarpc_nfs)
set_target_properties(rdmarpc_nfs PROPERTIES OUTPUT_NAME rdmarpc-nfs EXPORT_NAME nfs
  LINKER_LANGUAGE CXX LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(rdmarpc_nfs PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
target_link_libraries(rdmarpc_nfs PUBLIC rdmarpc PRIVATE rdmarpc_proto fmt::fmt Threads::Threads)
target_include_directories(rdmarpc_nfs INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
