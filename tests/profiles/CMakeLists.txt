# The layer is part of the Catch2 tests, and a library that the programs can preload.
add_library(rdmarpc_profiles OBJECT
  adapter.cpp connections.cpp device.cpp families.cpp queues.cpp real.cpp state.cpp work.cpp)
target_include_directories(rdmarpc_profiles PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(rdmarpc_profiles PUBLIC ${CMAKE_DL_LIBS} Threads::Threads)
target_link_libraries(rdmarpc_tests PRIVATE rdmarpc_profiles)
target_sources(rdmarpc_tests PRIVATE events_test.cpp memory_test.cpp mpa_test.cpp tuning_test.cpp
  work_test.cpp)

if(NOT RDMARPC_SANITIZE)
  add_library(profiles MODULE)
  target_link_libraries(profiles PRIVATE rdmarpc_profiles)
  set_target_properties(profiles PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_executable(list_profiles list_profiles.cpp families.cpp)
  target_include_directories(list_profiles PRIVATE ${PROJECT_SOURCE_DIR})

  foreach(device rxe siw)
    add_script_test(kernel/profiles_${device} ${PROJECT_SOURCE_DIR}/tests/kernel/run profiles.sh)
    set_tests_properties(kernel/profiles_${device} PROPERTIES LABELS kernel COST 10 ENVIRONMENT DEVICE=${device})
  endforeach()
endif()
