# The protocol, which the client and the server share. Each user links the form of the library that it needs.
rdmarpc_add_service(rdmarpc_nfs3 protocol/nfs3.x LIBRARY PkgConfig::rdmarpc_tirpc
  BULK READ3resok.data READLINK3resok.data WRITE3args.data SYMLINK3args.data
  MAX_REPLY NFSPROC3_READDIR=65540 NFSPROC3_READDIRPLUS=65540)
rdmarpc_add_service(rdmarpc_mount3 protocol/mount3.x LIBRARY PkgConfig::rdmarpc_tirpc
  MAX_REPLY MOUNTPROC3_DUMP=262144 MOUNTPROC3_EXPORT=262144)
rdmarpc_add_service(rdmarpc_nfs4 protocol/nfs4.x LIBRARY PkgConfig::rdmarpc_tirpc
  BULK READ4resok.data READLINK4resok.link WRITE4args.data createtype4.linkdata)
add_library(rdmarpc_nfs_protocol INTERFACE)
target_link_libraries(rdmarpc_nfs_protocol INTERFACE rdmarpc_nfs3 rdmarpc_mount3 rdmarpc_nfs4)

# rdmarpc_add_nfs_library(NAME FILE_NAME PART...) makes rdmarpc::NAME from static parts, which our own
# programs link instead. Of the engine, it sees only what librdmarpc exports, which shows that it needs
# nothing more. It has its own copy of what it uses from proto/.
function(rdmarpc_add_nfs_library name file_name)
  set(target rdmarpc_${name})
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_library(${target} SHARED ${objects})
  add_library(rdmarpc::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} EXPORT_NAME ${name}
    LINKER_LANGUAGE CXX LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN
    VERSION ${soversion}.${PROJECT_VERSION} SOVERSION ${soversion})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
  target_link_libraries(${target} PUBLIC rdmarpc PRIVATE rdmarpc_proto fmt::fmt Threads::Threads)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  set(nfs_libraries ${nfs_libraries} ${target} PARENT_SCOPE)
endfunction()

add_library(rdmarpc_nfs_client STATIC
  client/acl.cpp client/browsing.cpp client/cache.cpp client/calls.cpp client/changing.cpp
  client/file_state.cpp client/job.cpp client/listing.cpp client/location.cpp client/mountd.cpp
  client/mounting.cpp client/open_file.cpp client/reading.cpp client/replies.cpp client/step.cpp
  client/stubs.cpp client/walking.cpp client/writing.cpp
  client/blocking/mount.cpp client/blocking/writer.cpp)
target_include_directories(rdmarpc_nfs_client PUBLIC include)
target_link_libraries(rdmarpc_nfs_client PUBLIC rdmarpc_rpc PRIVATE rdmarpc_nfs_protocol)
# Each file would otherwise compile all the stubs again. The linter can ask for single files.
set(unity ON)
if(DEFINED CMAKE_UNITY_BUILD)
  set(unity ${CMAKE_UNITY_BUILD})
endif()
# In a unity build g++ takes every source for a header, and so warns of each coroutine with a lambda.
target_compile_options(rdmarpc_nfs_client PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
add_library(rdmarpc_nfs_c_api STATIC c_api/mount.cpp c_api/operations.cpp c_api/outcomes.cpp c_api/queue.cpp)
target_link_libraries(rdmarpc_nfs_c_api PUBLIC rdmarpc_nfs_client)
set_target_properties(rdmarpc_nfs_client rdmarpc_nfs_c_api PROPERTIES UNITY_BUILD ${unity} UNITY_BUILD_BATCH_SIZE 0)
rdmarpc_add_nfs_library(nfs rdmarpc-nfs rdmarpc_nfs_client rdmarpc_nfs_c_api)

# Only the server needs libsodium and libacl, so a project that embeds the rest can do without.
if(RDMARPC_PROGRAMS OR RDMARPC_TESTS)
  set(if_needed REQUIRED)
endif()
pkg_check_modules(rdmarpc_sodium ${if_needed} IMPORTED_TARGET GLOBAL libsodium)
pkg_check_modules(rdmarpc_acl ${if_needed} IMPORTED_TARGET GLOBAL libacl)
if(rdmarpc_sodium_FOUND AND rdmarpc_acl_FOUND)
  # The cp command needs this too.
  add_library(rdmarpc_local_acl STATIC fs/posix/local_acl.cpp)
  target_include_directories(rdmarpc_local_acl PUBLIC include)
  target_link_libraries(rdmarpc_local_acl PUBLIC rdmarpc_proto PkgConfig::rdmarpc_acl)

  # The configuration needs this much.
  add_library(rdmarpc_nfs_rules STATIC server/exports/host_pattern.cpp server/exports/network.cpp)
  target_include_directories(rdmarpc_nfs_rules PUBLIC include)
  target_link_libraries(rdmarpc_nfs_rules PUBLIC rdmarpc_proto PRIVATE fmt::fmt)

  add_library(rdmarpc_nfs_fs STATIC fs/file_system.cpp
    fs/posix/acls.cpp fs/posix/attributes.cpp fs/posix/change_table.cpp fs/posix/creating.cpp fs/posix/data.cpp
    fs/posix/describing.cpp fs/posix/file_ids.cpp fs/posix/held_files.cpp fs/posix/identity.cpp
    fs/posix/listing.cpp fs/posix/local_storage.cpp fs/posix/mount_points.cpp fs/posix/mount_table.cpp
    fs/posix/name_index.cpp fs/posix/naming.cpp fs/posix/node.cpp fs/posix/open_files.cpp
    fs/posix/path_hints.cpp fs/posix/posix_file_system.cpp fs/posix/rights.cpp fs/posix/secret_place.cpp
    fs/posix/locking.cpp fs/posix/ranges.cpp fs/posix/sorted_listings.cpp fs/posix/traits.cpp fs/posix/tree.cpp
    fs/posix/xattrs.cpp)
  target_include_directories(rdmarpc_nfs_fs PUBLIC include)
  target_link_libraries(rdmarpc_nfs_fs PUBLIC rdmarpc_rpc PRIVATE rdmarpc_local_acl PkgConfig::rdmarpc_sodium)

  add_library(rdmarpc_nfs_serving STATIC server/service.cpp server/shares.cpp
    server/exports/client_rules.cpp server/exports/exports.cpp server/exports/handle.cpp
    server/exports/handle_key.cpp server/exports/name_service.cpp server/exports/usage.cpp
    server/mount/mount_service.cpp server/mount/resolve.cpp server/v3/acl_procedures.cpp
    server/v3/attribute_procedures.cpp server/v3/context.cpp server/v3/data_procedures.cpp
    server/v3/listing_procedures.cpp server/v3/name_procedures.cpp server/v3/program.cpp
    server/v3/values.cpp
    server/v4/arguments.cpp server/v4/attributes.cpp server/v4/compound.cpp server/v4/context.cpp
    server/v4/program.cpp server/v4/pseudo.cpp server/v4/results.cpp
    server/v4/operations/data.cpp server/v4/operations/describing.cpp server/v4/operations/listing.cpp
    server/v4/operations/locking.cpp server/v4/operations/naming.cpp server/v4/operations/opening.cpp
    server/v4/operations/sessions.cpp server/v4/operations/table.cpp server/v4/operations/walking.cpp
    server/v4/operations/xattrs.cpp
    server/v4/state/callbacks.cpp server/v4/state/client_record.cpp server/v4/state/clients.cpp
    server/v4/state/keeper.cpp server/v4/state/locks.cpp server/v4/state/opens.cpp server/v4/state/ranges.cpp
    server/v4/state/report.cpp server/v4/state/sessions.cpp)
  target_link_libraries(rdmarpc_nfs_serving PUBLIC rdmarpc_nfs_fs rdmarpc_nfs_rules
                        PRIVATE rdmarpc_nfs_protocol PkgConfig::rdmarpc_sodium)
  set_target_properties(rdmarpc_nfs_fs rdmarpc_nfs_serving PROPERTIES
    UNITY_BUILD ${unity} UNITY_BUILD_BATCH_SIZE 0)
  rdmarpc_add_nfs_library(nfs_server rdmarpc-nfs-server
    rdmarpc_local_acl rdmarpc_nfs_rules rdmarpc_nfs_fs rdmarpc_nfs_serving)
  target_link_libraries(rdmarpc_nfs_server PRIVATE PkgConfig::rdmarpc_acl PkgConfig::rdmarpc_sodium)
endif()
set(nfs_libraries ${nfs_libraries} PARENT_SCOPE)
