purlin_library(gpu purlin_base re2::re2 simdjson::simdjson yaml-cpp)
purlin_embed(purlin_gpu GpuDataFiles ${CMAKE_CURRENT_SOURCE_DIR}/data)
