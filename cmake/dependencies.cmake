# Third-party libraries. Every line works with both Debian's and conda-forge's packages.
find_package(PkgConfig REQUIRED)

# Debian's protobuf has no config file.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()

# gRPC's config also brings re2::re2.
foreach(package gRPC absl RocksDB prometheus-cpp simdjson CLI11 yaml-cpp spdlog FastFloat pugixml)
  find_package(${package} CONFIG REQUIRED)
endforeach()
find_package(SQLite3 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
# Earlier releases do not sign a given hash of the body, as S3 needs.
find_package(CURL 7.88 REQUIRED)
foreach(package libzstd libdeflate libisal libxxhash icu-uc)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
# RapidJSON is headers alone, and its config file differs from release to release.
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/writer.h REQUIRED)
