purlin_library(commands purlin_analysis purlin_report purlin_rpc)
target_compile_definitions(purlin_commands PRIVATE PURLIN_VERSION="${PROJECT_VERSION}")
