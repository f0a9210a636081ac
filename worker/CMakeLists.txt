purlin_library(worker purlin_proto purlin_gpu)
