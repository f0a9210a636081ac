# purlin_generate(TARGET MESSAGES NAME... [SERVICES NAME...]) adds the code for each NAME.proto in
# the current folder. CMake's own protobuf_generate puts its output in different places in different
# releases.
function(purlin_generate target)
  cmake_parse_arguments(PARSE_ARGV 1 of "" "" "MESSAGES;SERVICES")
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}
             OUTPUT_VARIABLE folder)
  foreach(name IN LISTS of_MESSAGES)
    set(outputs ${name}.pb.cc ${name}.pb.h)
    set(options --cpp_out=${PROJECT_BINARY_DIR})
    if(name IN_LIST of_SERVICES)
      list(APPEND outputs ${name}.grpc.pb.cc ${name}.grpc.pb.h)
      list(APPEND options --grpc_out=${PROJECT_BINARY_DIR}
           --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
    endif()
    list(TRANSFORM outputs PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
    add_custom_command(OUTPUT ${outputs} DEPENDS ${name}.proto
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       COMMAND protobuf::protoc -I. ${options} ${folder}/${name}.proto)
    target_sources(${target} PRIVATE ${outputs})
  endforeach()
endfunction()
