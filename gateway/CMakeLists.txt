purlin_library(gateway purlin_proto purlin_gpu)
