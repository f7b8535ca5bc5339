# Fails the build if a source includes a header that its layer may not know.   cmake -P layers.cmake
#
# A rule names a folder, and then the paths that its sources may include besides their own folder.
# The rule with the longest folder applies.
cmake_minimum_required(VERSION 3.25)
set(root ${CMAKE_CURRENT_LIST_DIR})

function(layer folder)
  set(layers ${layers} ${folder} PARENT_SCOPE)
  set(allowed_in_${folder} ${folder}/ ${ARGN} PARENT_SCOPE)
endfunction()

set(rpc_api proto/include/ transport/include/ rpc/channel/include/ rpc/include/)
# Small helpers that know nothing of RPC, and so are no back door into it.
set(helpers proto/bytes.h proto/ensure.h proto/text.h transport/loop/descriptor.h
  transport/loop/out_of_memory.h)
set(urls transport/url.h transport/schemes.h)
# All of transport/ but the providers, which only the table of schemes names.
set(transport_api transport/include/ transport/loop/ transport/memory/ transport/stream/ ${urls}
  transport/context.h transport/listener.h transport/provider.h transport/route.h
  transport/socket_address.h)

layer(proto)
layer(transport    proto/include/ proto/iwarp/ proto/rpcrdma/private_data.h proto/checksum.h ${helpers})
layer(rpc/channel  proto/ ${transport_api})
layer(rpc          proto/ ${transport_api})
set(rpc_base ${rpc_api} rpc/channel/ rpc/runtime/ proto/ ${transport_api})
layer(rpc/client   ${rpc_base})
layer(rpc/server   ${rpc_base})
layer(check        proto/ ${transport_api})
layer(nfs/include  ${rpc_api})
layer(nfs/protocol nfs/include/)
layer(nfs/fs       nfs/include/ ${rpc_api} ${helpers})
layer(nfs/client   nfs/include/ nfs/protocol/ ${rpc_api} ${helpers})
layer(nfs/c_api    nfs/include/ rpc/c_api/conversions.h ${rpc_api} ${helpers})
layer(nfs/server   nfs/include/ nfs/protocol/ ${rpc_api} ${helpers})
layer(config       nfs/include/ ${rpc_api} ${helpers} ${urls})
layer(daemon       config/ nfs/include/ ${rpc_api} ${helpers} ${urls})
layer(cli          check/check.h config/ daemon/test_program/ nfs/include/ nfs/fs/posix/local_acl.h
                   ${rpc_api} ${helpers} ${urls})

# The file of ours that an #include of `name` in `source` means, or nothing for a system header.
function(resolve source name result)
  cmake_path(GET source PARENT_PATH here)
  set(${result} "" PARENT_SCOPE)
  foreach(folder ${here}/ ./ ${rpc_api} nfs/include/)
    cmake_path(SET path NORMALIZE ${folder}${name})
    if(EXISTS ${root}/${path} AND NOT IS_DIRECTORY ${root}/${path})
      set(${result} ${path} PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

function(check source)
  set(rule ${source})
  while(rule AND NOT rule IN_LIST layers)
    cmake_path(GET rule PARENT_PATH rule)
  endwhile()
  if(NOT rule)
    message(SEND_ERROR "${source} is in a folder that has no rule in layers.cmake")
    return()
  endif()
  list(JOIN allowed_in_${rule} "|" allowed)
  file(STRINGS ${root}/${source} lines REGEX "^ *# *include")
  list(TRANSFORM lines REPLACE "^[^\"<]*[\"<]([^\">]*).*" "\\1")
  foreach(name ${lines})
    resolve(${source} ${name} header)
    if(header AND NOT header MATCHES "^(${allowed})")
      message(SEND_ERROR "${source} includes ${header}, which ${rule}/ may not know")
    endif()
  endforeach()
endfunction()

foreach(top proto transport rpc check nfs config daemon cli)
  file(GLOB_RECURSE sources RELATIVE ${root} ${root}/${top}/*.cpp ${root}/${top}/*.h)
  foreach(source ${sources})
    check(${source})
  endforeach()
endforeach()
